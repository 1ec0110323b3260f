-- Every time is in milliseconds since 1970. Every JSON value is text, kept byte for byte.

-- The protocol's state, as company.Store describes it: keys, sign-ins, conversations, events and operations.
CREATE TABLE records (
  kind       {name} NOT NULL,
  key        {name} NOT NULL,
  version    BIGINT NOT NULL,
  listing    {name} NOT NULL,
  ordinal    BIGINT NOT NULL,
  expires_at BIGINT,
  value      TEXT   NOT NULL,
  PRIMARY KEY (kind, key)
);
CREATE INDEX records_by_listing ON records (kind, listing, ordinal, key);
CREATE INDEX records_by_ordinal ON records (kind, ordinal, key);
CREATE INDEX records_by_expiry ON records (expires_at) WHERE expires_at IS NOT NULL;

-- Signed tokens that have been used. They last minutes, so a sweep reads them all, and they need no second index.
CREATE TABLE seen (
  digest     {bytes} PRIMARY KEY,
  expires_at BIGINT NOT NULL
) {compact};

-- Built-in accounts.
CREATE TABLE people (
  role          TEXT   NOT NULL CHECK (role IN ('customer', 'staff')),
  name          {name} NOT NULL,
  password_hash TEXT   NOT NULL,
  created_at    BIGINT NOT NULL,
  PRIMARY KEY (role, name)
);

-- Browsers that are signed in, by the SHA-256 of their cookie.
CREATE TABLE sessions (
  digest     {bytes} PRIMARY KEY,
  role       TEXT   NOT NULL,
  name       {name} NOT NULL,
  expires_at BIGINT NOT NULL,
  FOREIGN KEY (role, name) REFERENCES people ON DELETE CASCADE
);
CREATE INDEX sessions_by_person ON sessions (role, name);

-- What has been used of a limit in the period that ends at expires_at: model tokens, and tries at a password.
CREATE TABLE counters (
  name       {name} NOT NULL,
  expires_at BIGINT NOT NULL,
  amount     BIGINT NOT NULL,
  PRIMARY KEY (name, expires_at)
);

-- One for each operation whose tool was started. It is written first, as unknown.
CREATE TABLE receipts (
  id              {name} PRIMARY KEY,
  operation_id    {name} NOT NULL UNIQUE,
  tool            TEXT   NOT NULL,
  account         TEXT   NOT NULL,
  conversation_id TEXT   NOT NULL,
  terms           TEXT   NOT NULL,
  approval        TEXT   NOT NULL,
  outcome         TEXT   NOT NULL CHECK (outcome IN ('unknown', 'done', 'failed')),
  result          TEXT   NOT NULL,
  resolved_by     TEXT   NOT NULL,
  started_at      BIGINT NOT NULL,
  finished_at     BIGINT
);
CREATE INDEX receipts_by_end ON receipts (finished_at);

-- Approved operations that staff carry out by hand.
CREATE TABLE requests (
  id         {name} PRIMARY KEY,
  tool       TEXT   NOT NULL,
  account    TEXT   NOT NULL,
  terms      TEXT   NOT NULL,
  digest     {bytes} NOT NULL, -- of the tool, the account and the terms that say what it is about
  created_at BIGINT NOT NULL,
  closed_at  BIGINT,
  closed_by  TEXT   NOT NULL
);
CREATE UNIQUE INDEX requests_open_once ON requests (digest) WHERE closed_at IS NULL;
CREATE INDEX requests_by_digest ON requests (digest, closed_at);
CREATE INDEX requests_by_closing ON requests (closed_at, id);

-- Tool calls, and everything that staff do. IDs sort by time, so it needs no second index.
CREATE TABLE audit (
  id             {name} PRIMARY KEY,
  occurred_at    BIGINT NOT NULL,
  event          TEXT   NOT NULL,
  actor          TEXT   NOT NULL,
  resource       TEXT   NOT NULL,
  result         TEXT   NOT NULL,
  reason         TEXT   NOT NULL,
  correlation_id TEXT   NOT NULL,
  receipt_id     TEXT   NOT NULL
) {compact};

-- What ACME has issued, and the key of the account there.
CREATE TABLE certificates (
  name {name} PRIMARY KEY,
  data {bytes} NOT NULL
);
