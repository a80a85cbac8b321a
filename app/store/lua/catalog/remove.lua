#!lua flags=allow-oom
-- Take a record out of the catalog, on the same terms as write.lua. It moves to `deleting` until
-- its keys are gone, so that an interrupted deletion can be finished.

local header, records, changes, losses, deleting, results = unpack(KEYS)
local read_stamp, stamp, format, sequence, name, store_id, kept_results = unpack(ARGV)

if stamp_of(header) ~= read_stamp then return changed_since(header, changes, stamp) ~= nil end

redis.call('HSET', deleting, store_id, redis.call('HGET', records, name))
redis.call('HDEL', records, name)
redis.call('HDEL', losses, name)
if kept_results ~= '' then redis.call('HSET', results, store_id, kept_results) end
log_change(header, changes, stamp, format, sequence, { name })
return true
