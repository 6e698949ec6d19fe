CREATE TABLE lifestream_store (
    version integer NOT NULL,
    -- Counted here, so that one row lock holds the limit across replicas.
    sessions bigint NOT NULL
);
INSERT INTO lifestream_store VALUES (1, 0);

-- One lease covers all of a replica's sessions. Deleting the row frees them, and a
-- renewal that still finds its row proves that none was taken.
CREATE TABLE lifestream_replicas (
    id text PRIMARY KEY,
    address text NOT NULL,
    expires timestamptz NOT NULL
);

CREATE TABLE lifestream_sessions (
    id text COLLATE "C" PRIMARY KEY,
    uid text NOT NULL UNIQUE,
    owner text REFERENCES lifestream_replicas ON DELETE SET NULL,
    epoch bigint NOT NULL,
    running boolean NOT NULL,
    head bytea NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX ON lifestream_sessions (owner, running);

CREATE TABLE lifestream_entries (
    uid text REFERENCES lifestream_sessions (uid) ON DELETE CASCADE,
    number bigint,
    entry bytea NOT NULL,
    PRIMARY KEY (uid, number)
);
-- Entries are compressed already.
ALTER TABLE lifestream_entries ALTER entry SET STORAGE EXTERNAL;

CREATE TABLE lifestream_receipts (
    uid text REFERENCES lifestream_sessions (uid) ON DELETE CASCADE,
    request_id bytea,
    receipt bytea NOT NULL,
    written timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (uid, request_id)
);
CREATE INDEX ON lifestream_receipts (written);
