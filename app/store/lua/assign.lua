#!lua
-- Look units up, and enrol and count the new ones that come with an arm.
-- KEYS: head, plan, the unit tables, then each unit's hash (two if units expire).
-- Returns a status, an arm and a probability for each unit; nil if the period is not current.

local head, plan = KEYS[1], KEYS[2]
local period, tables, lifetime, draws = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local DRAW, DRAW_SIZE = '<c8HH', 12 -- unit, arm, segment bits
local ANSWER, ABSENT, NEW, RETURNING = '<BHd', 0, 1, 2

local current = redis.call('HMGET', head, 'period', 'first_cell')
if current[1] ~= period then return false end

local now, first_cell = clock(), tonumber(current[2])
local sets, newest, expiry = 1, 0, nil
if lifetime > 0 then sets, newest, expiry = 2, generation_at(now, lifetime) end

local added, enrolled = {}, 0
local function count(table_index, cell)
  local cells = added[table_index] or {}
  cells[cell] = (cells[cell] or 0) + 1
  added[table_index] = cells
end

local answers = {}
for index = 0, #draws / DRAW_SIZE - 1 do
  local unit, arm, segments = struct.unpack(DRAW, draws, index * DRAW_SIZE + 1)
  local hashes = 3 + tables + index * sets
  local hash = KEYS[hashes + newest]
  local record = redis.call('HGET', hash, unit)
    or (expiry and redis.call('HGET', KEYS[hashes + 1 - newest], unit))
  if record then
    local weight, stored_arm = plan_of(plan, (struct.unpack(UNIT, record)))
    answers[index + 1] = struct.pack(ANSWER, RETURNING, stored_arm, weight)
  elseif arm == NO_ARM then
    answers[index + 1] = struct.pack(ANSWER, ABSENT, NO_ARM, 0)
  else
    local cell = first_cell + arm
    redis.call('HSET', hash, unit, struct.pack(UNIT, cell, math.floor(now * 100), segments, 0))
    if expiry then redis.call('EXPIREAT', hash, expiry, 'NX') end
    for_each_table(segments, count, cell)
    enrolled = enrolled + 1
    answers[index + 1] = struct.pack(ANSWER, NEW, arm, (plan_of(plan, cell)))
  end
end

for table_index, cells in pairs(added) do
  for cell, units in pairs(cells) do
    redis.call('BITFIELD', KEYS[3 + table_index], 'INCRBY', 'i64', '#' .. cell, units)
  end
end
if enrolled > 0 and redis.call('HINCRBY', head, 'units', enrolled) == enrolled then
  redis.call('HSET', head, 'first_unit_at', now)
end
return table.concat(answers)
