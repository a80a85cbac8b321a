#!lua flags=allow-oom
-- Take an experiment out of the catalog, unless it has changed since it was read. Its entry moves
-- to `deleting` until its keys are gone, so that an interrupted deletion can be finished.
-- KEYS: header, entries, deleting, results. ARGV: name, entry, a new stamp, store id, results.

if redis.call('HGET', KEYS[2], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HDEL', KEYS[2], ARGV[1])
redis.call('HSET', KEYS[1], 'stamp', ARGV[3])
redis.call('HSET', KEYS[3], ARGV[4], ARGV[2])
if ARGV[5] ~= '' then redis.call('HSET', KEYS[4], ARGV[4], ARGV[5]) end
return 1
