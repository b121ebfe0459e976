-- Format 1, with a row in every table. Never edit it.
CREATE TABLE activity (
	hour BIGINT NOT NULL,
	chat TEXT NOT NULL,
	heard INTEGER NOT NULL,
	said INTEGER NOT NULL,
	PRIMARY KEY (hour, chat)
);
CREATE TABLE chat_values (
	chat TEXT NOT NULL,
	space TEXT NOT NULL,
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY (chat, space, "key")
);
CREATE TABLE chats (
	chat TEXT NOT NULL,
	title TEXT NOT NULL,
	account TEXT NOT NULL,
	standing TEXT NOT NULL,
	created FLOAT NOT NULL,
	PRIMARY KEY (chat)
);
CREATE TABLE database_format (
	version INTEGER NOT NULL
);
CREATE TABLE id_blocks (
	id INTEGER NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE jargon (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	"key" TEXT NOT NULL,
	word TEXT NOT NULL,
	meaning TEXT NOT NULL,
	status TEXT NOT NULL,
	time FLOAT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE join_requests (
	chat TEXT NOT NULL,
	account TEXT NOT NULL,
	flag TEXT NOT NULL,
	user_id TEXT NOT NULL,
	comment TEXT NOT NULL,
	time FLOAT NOT NULL,
	PRIMARY KEY (chat, account)
);
CREATE TABLE lines (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	time FLOAT NOT NULL,
	user_id TEXT NOT NULL,
	name TEXT NOT NULL,
	text TEXT NOT NULL,
	bot BOOLEAN NOT NULL,
	alias TEXT NOT NULL,
	quote_id BIGINT,
	media TEXT NOT NULL,
	verdict TEXT NOT NULL,
	run_id BIGINT,
	hidden TEXT NOT NULL,
	fingerprint BIGINT,
	PRIMARY KEY (id)
);
CREATE TABLE lore_decisions (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	time FLOAT NOT NULL,
	mode TEXT NOT NULL,
	lines JSON NOT NULL,
	keywords JSON NOT NULL,
	picks JSON NOT NULL,
	problem TEXT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE lore_vectors (
	book TEXT NOT NULL,
	digest TEXT NOT NULL,
	vector BLOB NOT NULL,
	PRIMARY KEY (book, digest)
);
CREATE TABLE memory_entries (
	id INTEGER NOT NULL,
	shelf INTEGER NOT NULL,
	ref BIGINT NOT NULL,
	user_id TEXT NOT NULL,
	time FLOAT NOT NULL,
	waiting BOOLEAN NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE memory_notes (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	kind TEXT NOT NULL,
	time FLOAT NOT NULL,
	topic TEXT NOT NULL,
	text TEXT NOT NULL,
	subject TEXT NOT NULL,
	speaker TEXT NOT NULL,
	origin TEXT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE memory_shelves (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	kind TEXT NOT NULL,
	last BIGINT NOT NULL,
	size INTEGER NOT NULL,
	length BIGINT NOT NULL,
	embedder TEXT NOT NULL,
	width INTEGER NOT NULL,
	embedded BIGINT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE memory_sources (
	derived_id BIGINT NOT NULL,
	line_id BIGINT NOT NULL,
	PRIMARY KEY (derived_id, line_id)
);
CREATE TABLE memory_vectors (
	id INTEGER NOT NULL,
	vector BLOB NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE names (
	chat TEXT NOT NULL,
	user_id TEXT NOT NULL,
	name TEXT NOT NULL,
	time FLOAT NOT NULL,
	PRIMARY KEY (chat, user_id, name)
);
CREATE TABLE opt_outs (
	chat TEXT NOT NULL,
	user_id TEXT NOT NULL,
	PRIMARY KEY (chat, user_id)
);
CREATE TABLE pictures (
	line_id BIGINT NOT NULL,
	ref TEXT NOT NULL,
	digest TEXT NOT NULL,
	description TEXT NOT NULL,
	PRIMARY KEY (line_id, ref)
);
CREATE TABLE prompt_blocks (
	hash TEXT NOT NULL,
	text TEXT NOT NULL,
	used FLOAT NOT NULL,
	PRIMARY KEY (hash)
);
CREATE TABLE reminders (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	chat TEXT NOT NULL,
	user_id TEXT NOT NULL,
	name TEXT NOT NULL,
	text TEXT NOT NULL,
	due FLOAT NOT NULL,
	repeat TEXT NOT NULL,
	line_id BIGINT
);
CREATE TABLE run_sources (
	line_id BIGINT NOT NULL,
	run_id BIGINT NOT NULL,
	PRIMARY KEY (line_id, run_id)
);
CREATE TABLE runs (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	time FLOAT NOT NULL,
	kind TEXT NOT NULL,
	reason TEXT NOT NULL,
	outcome TEXT NOT NULL,
	seconds FLOAT NOT NULL,
	tokens INTEGER NOT NULL,
	yuan FLOAT NOT NULL,
	since FLOAT NOT NULL,
	triggers JSON NOT NULL,
	events JSON NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE sends (
	id INTEGER NOT NULL,
	chat TEXT NOT NULL,
	time FLOAT NOT NULL,
	user_id TEXT NOT NULL,
	name TEXT NOT NULL,
	text TEXT NOT NULL,
	run_id BIGINT,
	hidden TEXT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE spending (
	day TEXT NOT NULL,
	chat TEXT NOT NULL,
	model TEXT NOT NULL,
	purpose TEXT NOT NULL,
	background BOOLEAN NOT NULL,
	calls BIGINT NOT NULL,
	failures BIGINT NOT NULL,
	input BIGINT NOT NULL,
	cached BIGINT NOT NULL,
	output BIGINT NOT NULL,
	yuan FLOAT NOT NULL,
	PRIMARY KEY (day, chat, model, purpose, background)
);
CREATE TABLE sticker_lines (
	line_id BIGINT NOT NULL,
	ref TEXT NOT NULL,
	chat TEXT NOT NULL,
	PRIMARY KEY (line_id, ref)
);
CREATE TABLE stickers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	chat TEXT NOT NULL,
	ref TEXT NOT NULL,
	digest TEXT NOT NULL,
	state TEXT NOT NULL,
	tags TEXT NOT NULL,
	mime TEXT NOT NULL,
	size INTEGER NOT NULL,
	data BLOB NOT NULL
);
CREATE VIRTUAL TABLE memory_terms USING fts5(terms, content='', detail=none, tokenize='ascii');
CREATE INDEX lines_by_alias ON lines (chat, alias);
CREATE INDEX lines_by_time ON lines (chat, time);
CREATE INDEX lore_decisions_by_chat ON lore_decisions (chat, time);
CREATE INDEX memory_entries_by_ref ON memory_entries (ref);
CREATE INDEX memory_entries_by_time ON memory_entries (shelf, time);
CREATE INDEX memory_entries_waiting ON memory_entries (shelf, time) WHERE waiting = 1;
CREATE INDEX memory_notes_by_subject ON memory_notes (chat, subject, topic);
CREATE INDEX memory_notes_by_time ON memory_notes (chat, kind, time);
CREATE INDEX memory_sources_by_line ON memory_sources (line_id);
CREATE INDEX pictures_by_digest ON pictures (digest);
CREATE INDEX reminders_by_due ON reminders (due);
CREATE INDEX reminders_by_line ON reminders (line_id);
CREATE INDEX run_sources_by_run ON run_sources (run_id);
CREATE INDEX runs_by_chat ON runs (chat, time);
CREATE INDEX runs_by_outcome ON runs (outcome, time);
CREATE INDEX runs_by_time ON runs (time);
CREATE INDEX sticker_lines_by_ref ON sticker_lines (chat, ref);
CREATE INDEX stickers_by_chat ON stickers (chat, state);
CREATE INDEX stickers_by_ref ON stickers (chat, ref);
CREATE UNIQUE INDEX jargon_by_word ON jargon (chat, "key");
CREATE UNIQUE INDEX memory_shelves_by_chat ON memory_shelves (chat, kind);
INSERT INTO activity VALUES (1, 'group:1', 1, 1);
INSERT INTO chat_values VALUES ('group:1', '样本', '样本', '样本');
INSERT INTO chats VALUES ('group:1', '样本', '样本', '样本', 1.5);
INSERT INTO database_format VALUES (1);
INSERT INTO id_blocks VALUES (1);
INSERT INTO jargon VALUES (1, 'group:1', '样本', '样本', '样本', '样本', 1.5);
INSERT INTO join_requests VALUES ('group:1', '样本', '样本', '样本', '样本', 1.5);
INSERT INTO lines VALUES (1, 'group:1', 1.5, '样本', '样本', '样本', 1, '样本', 1, '样本', '样本', 1, '样本', 1);
INSERT INTO lore_decisions VALUES (1, 'group:1', 1.5, '样本', '[]', '[]', '[]', '样本');
INSERT INTO lore_vectors VALUES ('样本', '样本', X'00FF');
INSERT INTO memory_entries VALUES (1, 1, 1, '样本', 1.5, 1);
INSERT INTO memory_notes VALUES (1, 'group:1', '样本', 1.5, '样本', '样本', '样本', '样本', '样本');
INSERT INTO memory_shelves VALUES (1, 'group:1', '样本', 1, 1, 1, '样本', 1, 1);
INSERT INTO memory_sources VALUES (1, 1);
INSERT INTO memory_vectors VALUES (1, X'00FF');
INSERT INTO names VALUES ('group:1', '样本', '样本', 1.5);
INSERT INTO opt_outs VALUES ('group:1', '样本');
INSERT INTO pictures VALUES (1, '样本', '样本', '样本');
INSERT INTO prompt_blocks VALUES ('样本', '样本', 1.5);
INSERT INTO reminders VALUES (1, 'group:1', '样本', '样本', '样本', 1.5, '样本', 1);
INSERT INTO run_sources VALUES (1, 1);
INSERT INTO runs VALUES (1, 'group:1', 1.5, '样本', '样本', '样本', 1.5, 1, 1.5, 1.5, '[]', '[]');
INSERT INTO sends VALUES (1, 'group:1', 1.5, '样本', '样本', '样本', 1, '样本');
INSERT INTO spending VALUES ('样本', 'group:1', '样本', '样本', 1, 1, 1, 1, 1, 1, 1.5);
INSERT INTO sticker_lines VALUES (1, '样本', 'group:1');
INSERT INTO stickers VALUES (1, 'group:1', '样本', '样本', '样本', '样本', '样本', 1, X'00FF');
INSERT INTO memory_terms (rowid, terms) VALUES (1, 'sample');
