-- The last group of each writer, so that one whose answer was lost can be asked for again.
CREATE TABLE toolcrib_receipts (writer TEXT PRIMARY KEY, serial BIGINT NOT NULL, held TEXT NOT NULL, written BIGINT NOT NULL);

-- Blocks are compact already, and inflating them would take most of a query's time.
ALTER TABLE toolcrib_blocks
	ALTER seq SET STORAGE EXTERNAL, ALTER tool SET STORAGE EXTERNAL, ALTER outcome SET STORAGE EXTERNAL,
	ALTER door SET STORAGE EXTERNAL, ALTER decision SET STORAGE EXTERNAL, ALTER caller SET STORAGE EXTERNAL,
	ALTER duration SET STORAGE EXTERNAL, ALTER programs SET STORAGE EXTERNAL, ALTER time SET STORAGE EXTERNAL,
	ALTER run SET STORAGE EXTERNAL;

-- Commits a group in one round trip, so that no lock is held across the network.
-- verdicts has a y or an n for each change.
CREATE FUNCTION toolcrib_commit(known INTEGER, who TEXT, turn BIGINT, lazy BOOLEAN, clock BIGINT, sweep INTEGER, changes JSONB,
	OUT found_format INTEGER, OUT verdicts TEXT, OUT unsealed BIGINT)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
	change JSONB;
	item JSONB;
	last_seq BIGINT;
	last_sealed BIGINT;
	holds BOOLEAN;
BEGIN
	-- This row's lock puts all commits in one order. Writing it also makes a
	-- transaction with an older snapshot fail instead of judging by stale rows.
	UPDATE toolcrib_meta SET seq = seq RETURNING format, seq, sealed INTO found_format, last_seq, last_sealed;
	unsealed := 0;
	SELECT held INTO verdicts FROM toolcrib_receipts WHERE writer = who AND serial >= turn;
	IF NOT lazy AND current_setting('synchronous_commit') = 'off' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	ELSIF lazy THEN
		PERFORM set_config('synchronous_commit', 'off', true);
	END IF;
	IF verdicts IS NOT NULL THEN
		RETURN;
	END IF;
	verdicts := '';
	IF found_format <> known THEN
		RETURN;
	END IF;

	FOR change IN SELECT jsonb_array_elements(changes) LOOP
		holds := true;
		FOR item IN SELECT jsonb_array_elements(change->'If') LOOP
			holds := holds AND (item->>'Version')::BIGINT = coalesce((SELECT version FROM toolcrib_records WHERE key = item->>'Key'), 0);
		END LOOP;
		verdicts := verdicts || CASE WHEN holds THEN 'y' ELSE 'n' END;
		CONTINUE WHEN NOT holds;
		FOR item IN SELECT jsonb_array_elements(change->'Delete') LOOP
			DELETE FROM toolcrib_records WHERE key >= item->>0 AND key < (item->>0) || chr(127);
		END LOOP;
		FOR item IN SELECT jsonb_array_elements(change->'Put') LOOP
			INSERT INTO toolcrib_records
			VALUES (item->>'Key', (item->>'Version')::BIGINT, (item->>'Expires')::BIGINT, (item->>'Checksum')::BIGINT, decode(item->>'Value', 'base64'))
			ON CONFLICT (key) DO UPDATE SET version = excluded.version, expires = excluded.expires, checksum = excluded.checksum, value = excluded.value;
		END LOOP;
		IF change ? 'Audit' THEN
			INSERT INTO toolcrib_audit
			SELECT last_seq + n, entry->>'Record', entry->>'Input' FROM jsonb_array_elements(change->'Audit') WITH ORDINALITY AS a(entry, n);
			last_seq := last_seq + jsonb_array_length(change->'Audit');
		END IF;
	END LOOP;

	UPDATE toolcrib_meta SET seq = last_seq WHERE seq <> last_seq;
	unsealed := last_seq - last_sealed;
	INSERT INTO toolcrib_receipts VALUES (who, turn, verdicts, clock)
	ON CONFLICT (writer) DO UPDATE SET serial = excluded.serial, held = excluded.held, written = excluded.written;
	IF turn % 64 = 1 THEN
		DELETE FROM toolcrib_records WHERE key = ANY (ARRAY(SELECT key FROM toolcrib_records WHERE expires < clock LIMIT 16 * sweep));
		DELETE FROM toolcrib_receipts WHERE written < clock - 86400e9::BIGINT;
	END IF;
END
$$;
