
CREATE OR REPLACE FUNCTION {schema}.shard() RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT {shard}::bigint';

-- The state is kept in sequences, which all sessions share and no rollback touches. A crash empties the
-- unlogged ones, and minting then goes on from _reserved.

-- Counts up through the IDs of the open tick.
CREATE UNLOGGED SEQUENCE IF NOT EXISTS {schema}._ids MINVALUE 0 INCREMENT {sequence_step};
-- The bits above the sequence field, in the IDs of the open tick. Only a value of _ids with these bits is an ID.
CREATE UNLOGGED SEQUENCE IF NOT EXISTS {schema}._open MINVALUE 0;
-- No tick from this one on has been opened.
CREATE SEQUENCE IF NOT EXISTS {schema}._reserved MINVALUE 0;
-- How far the WAL must be flushed for _reserved to survive a crash.
CREATE UNLOGGED SEQUENCE IF NOT EXISTS {schema}._reserved_lsn MINVALUE 0;
-- The reservation is known to be on disk for the ticks below this one.
CREATE UNLOGGED SEQUENCE IF NOT EXISTS {schema}._durable MINVALUE 0;

-- Drawing from _ids can only waste IDs, so whoever may insert needs no grant of their own.
GRANT USAGE ON SEQUENCE {schema}._ids TO PUBLIC;
GRANT SELECT ON SEQUENCE {schema}._open TO PUBLIC;

-- The caller may never commit, so the WAL has to be flushed in the middle of its transaction.
CREATE OR REPLACE FUNCTION {schema}._flush_wal(lsn pg_lsn) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('server_version_num')::int >= 170000 THEN
    PERFORM pg_logical_emit_message(false, 'snowmint', text '', true);
  ELSE
    -- These versions have no call for it, but flush before they truncate a new table that has outgrown a page.
    -- An unlogged relation would flush too, but rolling one back just before a crash makes recovery fail.
    CREATE TABLE {schema}._flush ();
    INSERT INTO {schema}._flush SELECT FROM generate_series(1, current_setting('block_size')::int / 24);
    TRUNCATE {schema}._flush;
  END IF;
  IF pg_current_wal_flush_lsn() < lsn THEN
    RAISE 'InvalidConfig: this server did not flush its WAL, so a crash could repeat IDs'
      USING HINT = 'Before PostgreSQL 17, next_id() needs a wal_level above minimal.';
  END IF;
END
$$;

-- Returns once a crash can't bring `tick` back. Its caller holds the lock, and rolls back afterwards.
CREATE OR REPLACE FUNCTION {schema}._reserve(tick bigint, clock_tick bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  reserved bigint := pg_sequence_last_value('{schema}._reserved');
  durable bigint := 0;
  lsn pg_lsn;
BEGIN
  -- On a busy server, commits have long since flushed the previous reservation.
  IF pg_current_wal_flush_lsn() - '0/0' >= pg_sequence_last_value('{schema}._reserved_lsn') THEN
    durable := coalesce(reserved, 0);
  END IF;

  -- Emptied first, so that a cancel between these steps leaves nothing taken for flushed.
  PERFORM setval('{schema}._reserved_lsn', 0, false);
  reserved := greatest(reserved, clock_tick + {reserve_ticks}, tick + {least_reserve_ticks});
  PERFORM setval('{schema}._reserved', reserved);
  lsn := pg_current_wal_insert_lsn();
  PERFORM setval('{schema}._reserved_lsn', (lsn - '0/0')::bigint);

  IF tick >= durable THEN
    PERFORM {schema}._flush_wal(lsn);
    durable := reserved;
  END IF;
  PERFORM setval('{schema}._durable', least(durable, tick + {renew_ticks}));
END
$$;
REVOKE ALL ON FUNCTION {schema}._flush_wal, {schema}._reserve FROM PUBLIC;

-- Runs once a tick, to open it.
CREATE OR REPLACE FUNCTION {schema}._next_id_slowly() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  id bigint;
  opened bigint;
  tick bigint;
  clock_tick bigint;
BEGIN
  -- This block always ends in a rollback, which frees the lock: so does an error or a cancel.
  PERFORM pg_advisory_xact_lock({lock_class}, '{schema}._ids'::regclass::int);
  opened := pg_sequence_last_value('{schema}._open');
  tick := opened >> {open_shift};
  clock_tick := {schema}._tick_at(clock_timestamp());

  IF tick >= clock_tick THEN
    id := nextval('{schema}._ids');
    IF id >> {sequence_end} = opened THEN
      RAISE SQLSTATE 'SM000';
    END IF;
    -- The tick is full, so wait for the clock's next one. pg_sleep() would oversleep by any step back.
    FOR attempt IN 1..{most_clock_reads} LOOP
      EXIT WHEN {schema}._tick_at(clock_timestamp()) <> clock_tick;
    END LOOP;
    clock_tick := {schema}._tick_at(clock_timestamp());
  END IF;

  tick := greatest(clock_tick, coalesce(tick + 1, pg_sequence_last_value('{schema}._reserved')));
  IF opened IS NULL AND clock_tick < 0 THEN
    RETURN {schema}._out_of_range(clock_timestamp());
  ELSIF tick > {last_tick} THEN
    RETURN {schema}._out_of_range({schema}._time_of(tick * {tick_ms} + ({epoch_ms})));
  END IF;
  IF tick >= coalesce(pg_sequence_last_value('{schema}._durable'), 0) THEN
    PERFORM {schema}._reserve(tick, clock_tick);
  END IF;

  -- In this order: whatever others draw before the tick is open, they throw away.
  id := setval('{schema}._ids', (tick << {time_shift}) | {shard_bits});
  opened := setval('{schema}._open', id >> {sequence_end});
  RAISE SQLSTATE 'SM000';
EXCEPTION WHEN SQLSTATE 'SM000' THEN
  RETURN id;
END
$$;

-- The planner inlines this, and each term costs planning time. The outer CASE reads _open before it draws
-- from _ids, and lastval() is the value drawn.
CREATE OR REPLACE FUNCTION {schema}.next_id() RETURNS bigint
LANGUAGE sql
RETURN coalesce(
  CASE pg_sequence_last_value('{schema}._open') WHEN nextval('{schema}._ids') >> {sequence_end} THEN
    CASE WHEN clock_timestamp() < timestamptz '{tick_0_end}' + interval '{tick_ms} ms' * (lastval() >> {time_shift})
    THEN lastval() END
  END,
  {schema}._next_id_slowly()
);

-- The ticks before {first_tick} are not this shard's. Closing the open tick makes the next call start afresh.
IF {first_tick} > coalesce(pg_sequence_last_value('{schema}._open') >> {open_shift}, 0) THEN
  PERFORM pg_advisory_xact_lock({lock_class}, '{schema}._ids'::regclass::int);
  PERFORM setval('{schema}._reserved_lsn', 0, false);
  PERFORM setval('{schema}._reserved', greatest({first_tick}, pg_sequence_last_value('{schema}._reserved')));
  PERFORM setval('{schema}._open', 0, false);
END IF;
