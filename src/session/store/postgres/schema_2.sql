-- A table that is published for logical replication cannot be updated without a key.
ALTER TABLE lifestream_store ADD PRIMARY KEY (version);
UPDATE lifestream_store SET version = 2;

-- Under its new name, a replica of format 1 that is still running cannot renew its lease. So it
-- stops serving sessions, whose privacy it would not know.
ALTER TABLE lifestream_replicas RENAME expires TO lease_end;
ALTER TABLE lifestream_replicas ADD secret text NOT NULL DEFAULT '';

ALTER TABLE lifestream_sessions ADD creator text NOT NULL DEFAULT '';
CREATE INDEX ON lifestream_sessions (creator);

-- Counts a new session if there is room, and otherwise says why not. It is a function so that
-- it reads the sessions after it has the lock, which one statement's snapshot would not.
CREATE FUNCTION lifestream_take_place(new_id text, new_creator text, in_all bigint, for_creator bigint)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    total bigint;
BEGIN
    SELECT sessions INTO total FROM lifestream_store FOR UPDATE;
    IF EXISTS (SELECT FROM lifestream_sessions WHERE id = new_id) THEN
        RETURN 'exists';
    ELSIF total >= in_all THEN
        RETURN 'full';
    ELSIF total >= for_creator THEN
        IF (SELECT count(*) FROM lifestream_sessions WHERE creator = new_creator) >= for_creator THEN
            RETURN 'creator full';
        END IF;
    END IF;
    UPDATE lifestream_store SET sessions = total + 1;
    RETURN 'done';
END $$;
