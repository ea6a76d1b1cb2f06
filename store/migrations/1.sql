CREATE TABLE toolcrib_meta (format INTEGER NOT NULL, seq {int64} NOT NULL, sealed {int64} NOT NULL);
INSERT INTO toolcrib_meta VALUES (0, 0, 0);
CREATE TABLE toolcrib_records (
	key {key} PRIMARY KEY, version {int64} NOT NULL, expires {int64}, checksum {int64} NOT NULL, value {bytes});
CREATE INDEX toolcrib_records_expires ON toolcrib_records (expires) WHERE expires IS NOT NULL;
CREATE TABLE toolcrib_audit (seq {int64} PRIMARY KEY, record TEXT NOT NULL, input TEXT NOT NULL);
CREATE TABLE toolcrib_blocks (
	last {int64} PRIMARY KEY, earliest {int64} NOT NULL, latest {int64} NOT NULL,
	seq {bytes}, tool {bytes}, outcome {bytes}, door {bytes}, decision {bytes}, caller {bytes},
	duration {bytes}, programs {bytes}, time {bytes}, run {bytes});
