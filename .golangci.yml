version: "2"

run:
  timeout: 15m

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - reassign
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      # Closing what was only read, printing, and tidying up. Files that are
      # written go through package memory, which checks Close.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*os.File).Close
        - (*os.Root).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.RemoveAll
    nolintlint:
      require-explanation: true
      require-specific: true
    usestdlibvars:
      http-method: false
      http-status-code: false

    # The rows of docs/architecture.md. A package imports from its own row or
    # below, so each rule keeps one row from every package that is not in it or above it.
    depguard:
      rules:
        pap:
          list-mode: lax
          files: ["**/pap/**"]
          deny:
            - pkg: github.com/satchel/satchel/internal
              desc: pap is a public library, and stands alone
        vault:
          list-mode: lax
          files: ["$all", "!**/internal/broker/**", "!**/internal/vault/**"]
          deny:
            - pkg: github.com/satchel/satchel/internal/vault
              desc: only the broker sees a secret's value
        below-row-1:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system,gateway,demo,channel,desk,schedule,webhook,instance,workflow,conversation,loop,source,slot,agenttype,capability,action,agent,importer,auth,inbox,spending,search,model,provider,preferences,usage}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/auth, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/inbox, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/spending, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/search, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/model, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/provider, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/preferences, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/usage, desc: it is in row 1}
        below-row-2:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system,gateway,demo,channel,desk,schedule,webhook,instance,workflow,conversation,loop,source,slot,agenttype,capability,action,agent,importer}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/action, desc: it is in row 2}
            - {pkg: github.com/satchel/satchel/internal/agent$, desc: it is in row 2}
            - {pkg: github.com/satchel/satchel/internal/agent/, desc: it is in row 2}
            - {pkg: github.com/satchel/satchel/internal/importer, desc: it is in row 2}
        below-row-3:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system,gateway,demo,channel,desk,schedule,webhook,instance,workflow,conversation,loop,source,slot,agenttype,capability}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/loop, desc: it is in row 3}
            - {pkg: github.com/satchel/satchel/internal/source, desc: it is in row 3}
            - {pkg: github.com/satchel/satchel/internal/slot, desc: it is in row 3}
            - {pkg: github.com/satchel/satchel/internal/agenttype, desc: it is in row 3}
            - {pkg: github.com/satchel/satchel/internal/capability, desc: it is in row 3}
        below-row-4:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system,gateway,demo,channel,desk,schedule,webhook,instance,workflow,conversation}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/workflow, desc: it is in row 4}
            - {pkg: github.com/satchel/satchel/internal/conversation, desc: it is in row 4}
        below-row-5:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system,gateway,demo,channel,desk,schedule,webhook,instance}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/schedule, desc: it is in row 5}
            - {pkg: github.com/satchel/satchel/internal/webhook, desc: it is in row 5}
            - {pkg: github.com/satchel/satchel/internal/instance, desc: it is in row 5}
        below-row-6:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system,gateway,demo,channel,desk}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/gateway, desc: it is in row 6}
            - {pkg: github.com/satchel/satchel/internal/demo, desc: it is in row 6}
            - {pkg: github.com/satchel/satchel/internal/channel, desc: it is in row 6}
            - {pkg: github.com/satchel/satchel/internal/desk, desc: it is in row 6}
        below-row-7:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/{cli,system}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/system, desc: it is in row 7}
        below-row-8:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/cli, desc: it is in row 8}
