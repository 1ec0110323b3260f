package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A line ends with macStart, macLength hexadecimal digits and macEnd.
const (
	macStart  = `,"mac":"`
	macLength = 32
	macEnd    = `"}}`
)

// link names a record of the chain. The zero link comes before the first.
type link struct {
	seq int64
	mac string
}

// signed is what the chain needs of a line that satchel wrote.
type signed struct {
	OccurredAt time.Time `json:"occurred_at"`
	Event      string    `json:"event"`
	Resource   string    `json:"resource"`
	Details    Details   `json:"details"`
	// key is the index of the key that signed it.
	key int
}

func (s signed) link() link { return link{s.Details.Seq, s.Details.MAC} }

func macOf(key, body []byte) []byte {
	return macBy(hmac.New(sha256.New, key), body)
}

func macBy(h hash.Hash, body []byte) []byte {
	h.Write(body)
	return hex.AppendEncode(nil, h.Sum(nil)[:macLength/2])
}

// signingKeys gives a log that has no Chain the empty key, which shows accidents only.
func (a *Audit) signingKeys() [][]byte {
	if len(a.keys) == 0 {
		return [][]byte{nil}
	}
	return a.keys
}

// signer returns an empty MAC under the newest key. The caller holds the lock.
func (a *Audit) signer() hash.Hash {
	if keys := a.signingKeys(); a.mac == nil {
		a.mac = hmac.New(sha256.New, keys[len(keys)-1])
	}
	a.mac.Reset()
	return a.mac
}

// sign returns the line of a record that follows prev. The MAC is of the bytes
// and not of the fields, so any program can check it, whatever fields it knows.
// The line is good until the next call.
func (a *Audit) sign(r Record, prev link) (jsontext.Value, link, error) {
	r.Details.Seq, r.Details.Prev, r.Details.MAC = prev.seq+1, prev.mac, ""
	a.line.Reset()
	if err := json.MarshalWrite(&a.line, &r, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, link{}, err
	}
	a.line.Truncate(a.line.Len() - len("}}"))
	mac := macBy(a.signer(), a.line.Bytes())
	a.line.WriteString(macStart + string(mac) + macEnd)
	return a.line.Bytes(), link{r.Details.Seq, string(mac)}, nil
}

func splitMAC(line []byte) (body, mac []byte, ok bool) {
	rest, ok := bytes.CutSuffix(line, []byte(macEnd))
	if !ok || len(rest) < macLength {
		return nil, nil, false
	}
	body, ok = bytes.CutSuffix(rest[:len(rest)-macLength], []byte(macStart))
	return body, rest[len(rest)-macLength:], ok
}

// authentic reads a line if the key at oldest, or a later one, signed it.
func (a *Audit) authentic(line []byte, oldest int) (s signed, ok bool) {
	body, mac, ok := splitMAC(line)
	keys := a.signingKeys()
	for s.key = oldest; ok && s.key < len(keys); s.key++ {
		if hmac.Equal(mac, macOf(keys[s.key], body)) {
			return s, json.Unmarshal(line, &s) == nil
		}
	}
	return s, false
}

// resume finds what the next record follows, and the day of the log's last record.
//
// The log may run past the head, after a crash or a stay on another machine.
// If it lacks the head's record, the next one follows the head all the same, so
// that writing more never hides what was cut off.
func (a *Audit) resume(today string) (last link, lastDay string, err error) {
	head := a.head.read()
	if head.seq > 0 && a.endsWith(today, head) {
		return head, today, nil
	}
	days, err := a.Days()
	if err != nil {
		return last, "", err
	}
	var reached link // the first record, going back, that is not after the head
	for i := len(days) - 1; i >= 0 && reached.seq == 0; i-- {
		err := a.backward(days[i], fileEnd, func(line []byte, _ int64) bool {
			s, ok := a.authentic(line, 0)
			if ok && last.seq == 0 {
				last, lastDay = s.link(), days[i]
			}
			if ok && (head.seq == 0 || s.Details.Seq <= head.seq) {
				reached = s.link()
			}
			return reached.seq == 0
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return last, "", err
		}
	}
	if _, err := time.Parse(time.DateOnly, lastDay); err != nil { // none, or a file that was renamed
		lastDay = ""
	}
	if lastDay != "" && last != head {
		// A process that died may have left these unsynced, and the head must never pass the disk.
		if err := a.syncDay(lastDay); err != nil {
			return last, "", err
		}
	}
	if head.seq == 0 {
		a.head.since = last.seq
	} else if reached != head {
		last = link{max(last.seq, head.seq), head.mac}
	}
	return last, lastDay, nil
}

// endsWith is the usual case, and costs one short read.
func (a *Audit) endsWith(day string, l link) (is bool) {
	_ = a.backward(day, fileEnd, func(line []byte, _ int64) bool { // the longer way reports it
		_, mac, _ := splitMAC(line)
		is = string(mac) == l.mac
		return false
	})
	return is
}
