#!lua flags=no-writes
-- Read the units of whole hashes, until there are enough for one chunk of an export.
-- More KEYS: pairs of a hash of units and its hash of events. More arguments: the sum metrics.
-- Returns how many pairs it read, and the units.

local cell_weights = unpack(KEYS, 1, 1)
local enough = unpack(ARGV, 1, 1)

local ROW = '<c8I8HHHHd' -- unit, time, segments, converted, arm, metrics, weight; totals follow
local NO_TOTAL = struct.pack(TOTAL, 0)

local cells = memo(function(cell) return { weights_of(cell_weights, cell) } end)
local parts, units, read = {}, 0, 0
local function add(unit, record, events)
  local cell, time, segments, converted = struct.unpack(UNIT, record)
  local weight, arm, metrics = unpack(cells[cell])
  parts[#parts + 1] = struct.pack(ROW, unit, time, segments, converted, arm, metrics, weight)
  for argument = 2, #ARGV do
    parts[#parts + 1] = redis.call('HGET', events, total_field(unit, ARGV[argument])) or NO_TOTAL
  end
  units = units + 1
end

while units < tonumber(enough) and 2 * read + 1 < #KEYS do
  read = read + 1
  local fields, events = redis.call('HGETALL', KEYS[2 * read]), KEYS[2 * read + 1]
  for index = 1, #fields, 2 do
    if #fields[index + 1] > KEY_SIZE then add(fields[index], fields[index + 1], events) end
  end
end
return { read, table.concat(parts) }
