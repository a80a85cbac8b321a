#!lua flags=no-writes
-- The time, the catalog's header, its losses, and the records that have changed since the caller's
-- stamp. A removed one is nil. The last value says whether these are all of the records instead.

local header, records, changes, losses = unpack(KEYS)
local known_stamp = unpack(ARGV)

local names, found = changed_since(header, changes, known_stamp), {}
for name in pairs(names or {}) do
  table.insert(found, name)
  table.insert(found, redis.call('HGET', records, name))
end
return {
  redis.call('TIME'),
  redis.call('HGETALL', header),
  redis.call('HGETALL', losses),
  names and found or redis.call('HGETALL', records),
  not names,
}
