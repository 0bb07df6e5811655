-- A source can have several topics.
ALTER TABLE freshet.progress
  DROP CONSTRAINT progress_pkey,
  ADD PRIMARY KEY (table_id, source_name, topic, partition);
