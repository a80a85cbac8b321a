#!lua flags=allow-oom
-- Erase a unit's record and events. The tables keep what it added to them.
-- KEYS: pairs of its hash of units and its hash of events. Returns whether there was a record.

local unit, found = ARGV[1], 0
for index = 1, #KEYS, 2 do
  found = math.max(found, redis.call('HDEL', KEYS[index], unit))
  for _, field in ipairs(redis.call('HKEYS', KEYS[index + 1])) do
    if field:sub(1, #unit) == unit then redis.call('HDEL', KEYS[index + 1], field) end
  end
end
return found
