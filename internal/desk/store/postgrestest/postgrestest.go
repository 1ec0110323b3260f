// Package postgrestest starts a PostgreSQL server of a test's own, on loopback and in a temporary directory.
package postgrestest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server is a running server.
type Server struct {
	t        testing.TB
	bin, dir string
	port     string
	password string
	// as is nil unless the test runs as root, which PostgreSQL refuses to.
	as      *syscall.Credential
	process *exec.Cmd
	leash   io.Closer
}

// Start starts one that ends with the test. Without PostgreSQL's programs it
// skips the test, or with SATCHEL_TEST_ALL set, fails it.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: programs(t), password: rand.Text()}
	var err error
	s.dir, err = os.MkdirTemp("", "satchel-postgres-") // another user cannot enter t.TempDir
	s.check(err)
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	passwordFile := filepath.Join(s.dir, "password")
	s.check(os.WriteFile(passwordFile, []byte(s.password), 0o600))
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		s.check(err)
		uid, uidErr := strconv.Atoi(nobody.Uid)
		gid, gidErr := strconv.Atoi(nobody.Gid)
		s.check(errors.Join(uidErr, gidErr, os.Chown(s.dir, uid, gid), os.Chown(passwordFile, uid, gid)))
		s.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	// Its collation is a language's, as in production, where "a" comes before "B".
	create := s.command("initdb", "-D", "data", "-U", "satchel", "--auth", "password", "--pwfile", passwordFile, "--no-sync", "--encoding", "UTF8", "--locale-provider", "icu", "--icu-locale", "en")
	if out, err := create.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.port = strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	s.check(free.Close())
	t.Cleanup(s.Stop)
	s.Resume()
	return s
}

// programs returns their directory. Debian keeps them out of PATH.
func programs(t testing.TB) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	path, err := exec.LookPath("initdb")
	if err != nil && os.Getenv("SATCHEL_TEST_ALL") != "" {
		t.Fatal("this test needs PostgreSQL")
	}
	if err != nil {
		t.Skip("this test needs PostgreSQL; .ci/run sets that up")
	}
	return filepath.Dir(path)
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: s.as}
	return cmd
}

// Resume starts it again after Stop, and waits until it answers.
func (s *Server) Resume() {
	s.t.Helper()
	s.process = s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-c", "max_connections=200", "-c", "fsync=off")
	// It stops when the shell's input ends, so it does not outlive a test that panics.
	s.process.Path, s.process.Args = "/bin/sh", append([]string{"sh", "-c", `"$0" "$@" & read -r end; kill -INT $!; wait`}, s.process.Args...)
	var err error
	s.leash, err = s.process.StdinPipe()
	s.check(err)
	s.check(s.process.Start())
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := s.run("SELECT 1"); err == nil || time.Now().After(deadline) {
			s.check(err)
			return
		}
	}
}

// Stop shuts it down, and drops its connections.
func (s *Server) Stop() {
	if s.process != nil && s.process.Process != nil {
		s.check(errors.Join(s.leash.Close(), s.process.Wait()))
	}
	s.process = nil
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://satchel:%s@127.0.0.1:%s/%s?sslmode=disable", s.password, s.port, database)
}

func (s *Server) run(statement string) error {
	conn, err := pgx.Connect(s.t.Context(), s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(s.t.Context(), statement)
	return errors.Join(err, conn.Close(s.t.Context()))
}

// Database returns the URL of a new, empty database.
func (s *Server) Database() string {
	s.t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	s.check(s.run("CREATE DATABASE " + name))
	return s.url(name)
}
