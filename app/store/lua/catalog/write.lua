#!lua flags=allow-oom
-- Store records, unless the catalog has changed since it was read. With a version, also store that
-- version of the config document; and with the records, the events that tell of them. The arguments
-- end with pairs of a name and its record.
-- Returns whether this write is in the catalog, as it is when it is sent again after a lost reply.

local header, records, changes, history, texts, replaced, events, delivery = unpack(KEYS)
local read_stamp, stamp, format, sequence, new_events,
  version, versions_kept, summary, text, replaced_digest = unpack(ARGV, 1, 10)

if stamp_of(header) ~= read_stamp then return changed_since(header, changes, stamp) ~= nil end

local names = {}
for index = 11, #ARGV, 2 do
  redis.call('HSET', records, ARGV[index], ARGV[index + 1])
  table.insert(names, ARGV[index])
end
log_change(header, changes, stamp, format, sequence, names)
for _, event in ipairs(cjson.decode(new_events)) do add_event(events, delivery, event) end

if version ~= '' then
  redis.call('HSET', header, 'version', version)
  for key, value in pairs({ [history] = summary, [texts] = text }) do
    redis.call('HSET', key, version, value)
    redis.call('HDEL', key, version - versions_kept)
  end
  redis.call('ZADD', replaced, clock(), replaced_digest)
  redis.call('ZREMRANGEBYRANK', replaced, 0, -10 * versions_kept - 1)
end
return true
