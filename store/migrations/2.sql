-- Format 2 reserves room in the audit trail. No row is rewritten, so the size of a
-- store does not matter. NULL means "not used" in each new column.

-- The last seq that a keyed chain covers, and that record's link. This table is altered
-- first because commits read it first: its lock lets those under way finish, and holds back the rest.
ALTER TABLE toolcrib_meta ADD COLUMN chained {int64};
ALTER TABLE toolcrib_meta ADD COLUMN link {bytes};

-- A link covers the link before it, the record and input_digest, but not the input
-- itself. An input can therefore be erased without breaking the chain.
ALTER TABLE toolcrib_audit ADD COLUMN input_digest {bytes};
ALTER TABLE toolcrib_audit ADD COLUMN link {bytes};

-- A range of pruned records. link is that of its last record, from which the chain goes
-- on. proof is keyed, and tells pruning from a deletion by someone without the key.
CREATE TABLE toolcrib_gaps (last {int64} PRIMARY KEY, first {int64} NOT NULL, link {bytes}, proof {bytes});

-- The kind of each record of a block, encoded like tool. NULL means that all are calls.
ALTER TABLE toolcrib_blocks ADD COLUMN kind {bytes};
