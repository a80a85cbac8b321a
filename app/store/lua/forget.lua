#!lua flags=allow-oom
-- Erase a unit's record, and its events from one slice of their hash. The tables keep its counts.
-- Returns whether there was a record, and where the next slice starts: 0 after the last.

local units, events = unpack(KEYS)
local unit, cursor, slice_size = unpack(ARGV)

local found = cursor == '0' and redis.call('HDEL', units, unit) or 0
local next_cursor, fields = unpack(redis.call('HSCAN', events, cursor, 'COUNT', slice_size))
for index = 1, #fields, 2 do
  if fields[index]:sub(1, KEY_SIZE) == unit then redis.call('HDEL', events, fields[index]) end
end
return { found, next_cursor }
