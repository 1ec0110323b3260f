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
    # below, so each rule keeps one row from all those under it.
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
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/auth, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/inbox, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/model, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/preferences, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/provider, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/usage, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/search, desc: it is in row 1}
            - {pkg: github.com/satchel/satchel/internal/spending, desc: it is in row 1}
        below-row-2:
          list-mode: lax
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker,auth,inbox,model,preferences,provider,usage,search,spending}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/action, desc: it is in row 2}
            - {pkg: github.com/satchel/satchel/internal/agent, desc: it is in row 2}
            - {pkg: github.com/satchel/satchel/internal/importer, desc: it is in row 2}
        below-row-3:
          list-mode: lax
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker,auth,inbox,model,preferences,provider,usage,search,spending,action,agent,importer}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/loop, desc: it is in row 3}
            - {pkg: github.com/satchel/satchel/internal/source, desc: it is in row 3}
        below-row-4:
          list-mode: lax
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker,auth,inbox,model,preferences,provider,usage,search,spending,action,agent,importer,loop,source}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/conversation, desc: it is in row 4}
            - {pkg: github.com/satchel/satchel/internal/workflow, desc: it is in row 4}
            - {pkg: github.com/satchel/satchel/internal/schedule, desc: it is in row 5}
            - {pkg: github.com/satchel/satchel/internal/webhook, desc: it is in row 5}
        below-row-6:
          list-mode: lax
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker,auth,inbox,model,preferences,provider,usage,search,spending,action,agent,importer,loop,source,conversation,workflow,schedule,webhook}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/gateway, desc: it is in row 6}
            - {pkg: github.com/satchel/satchel/internal/channel, desc: it is in row 6}
            - {pkg: github.com/satchel/satchel/internal/desk, desc: it is in row 6}
        below-row-7:
          list-mode: lax
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker,auth,inbox,model,preferences,provider,usage,search,spending,action,agent,importer,loop,source,conversation,workflow,schedule,webhook,channel,gateway}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/system, desc: it is in row 7}
        below-row-8:
          list-mode: lax
          files: ["**/internal/{problem,id,plain,money,expression,alarm,event,memory,archive,tool,sandbox,vault,broker,auth,inbox,model,preferences,provider,usage,search,spending,action,agent,importer,loop,source,conversation,workflow,schedule,webhook,channel,gateway,system}/**"]
          deny:
            - {pkg: github.com/satchel/satchel/internal/cli, desc: it is in row 8}
