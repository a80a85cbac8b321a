#!lua flags=no-writes
-- Read the units of whole hashes, until there are enough for one chunk of an export.
-- KEYS: plan, then pairs of a hash of units and its hash of events.
-- ARGV: how many units are enough, then the sum metrics.
-- Returns how many pairs it read, and the units.

local plan, enough = KEYS[1], tonumber(ARGV[1])
local ROW = '<c8I8HHHHd' -- unit, time, segments, converted, arm, metrics, weight; totals follow
local NO_TOTAL = struct.pack('<d', 0)

local plans = memo(function(cell) return { plan_of(plan, cell) } end)
local parts, units, read = {}, 0, 0
local function add(unit, record, events)
  local cell, time, segments, converted = struct.unpack(UNIT, record)
  local weight, arm, metrics = unpack(plans[cell])
  parts[#parts + 1] = struct.pack(ROW, unit, time, segments, converted, arm, metrics, weight)
  for argument = 2, #ARGV do
    local field = unit .. string.char(tonumber(ARGV[argument]))
    parts[#parts + 1] = redis.call('HGET', events, field) or NO_TOTAL
  end
  units = units + 1
end

while units < enough and 2 * read + 1 < #KEYS do
  read = read + 1
  local fields = redis.call('HGETALL', KEYS[2 * read])
  for index = 1, #fields, 2 do
    if #fields[index + 1] ~= ALIAS_SIZE then add(fields[index], fields[index + 1], KEYS[2 * read + 1]) end
  end
end
return { read, table.concat(parts) }
