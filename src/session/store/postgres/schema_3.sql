UPDATE lifestream_store SET version = 3;

-- Under its new name, a replica of format 2 that is still running can neither renew its lease nor
-- take a session. It would misread the cells of a finite board under B0.
ALTER TABLE lifestream_replicas RENAME lease_end TO lease_until;

DROP FUNCTION lifestream_take_place;

-- Counts a new session if there is room, and otherwise says why not. With old_uid, it deletes the
-- session that is being replaced. It is a function so that it reads the sessions after it has the
-- lock, which one statement's snapshot would not.
CREATE FUNCTION lifestream_make_room(
    new_id text, new_creator text, in_all bigint, for_creator bigint, old_uid text, old_epoch bigint
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    total bigint;
BEGIN
    SELECT sessions INTO total FROM lifestream_store FOR UPDATE;
    IF old_uid IS NULL AND EXISTS (SELECT FROM lifestream_sessions WHERE id = new_id) THEN
        RETURN 'exists';
    ELSIF old_uid IS NULL AND total >= in_all THEN
        RETURN 'full';
    ELSIF total >= for_creator THEN
        IF (SELECT count(*) FROM lifestream_sessions WHERE creator = new_creator AND id <> new_id)
            >= for_creator
        THEN
            RETURN 'creator full';
        END IF;
    END IF;
    IF old_uid IS NULL THEN
        UPDATE lifestream_store SET sessions = total + 1;
    ELSE
        DELETE FROM lifestream_sessions WHERE uid = old_uid AND epoch = old_epoch;
        IF NOT FOUND THEN
            RETURN 'exists';
        END IF;
    END IF;
    RETURN 'done';
END $$;
