#!lua
-- Look units up, and enrol and count the new ones that come with an arm.
-- KEYS: head, plan, the unit tables, then each unit's hash (two if units expire).
-- Returns each unit with its standing, arm and probability; nil if the period is not current.

local head, plan = KEYS[1], KEYS[2]
local period, tables, lifetime, draws = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local DRAW, DRAW_SIZE = '<c8HH', 12 -- unit, arm, segment bits
local ANSWER, ABSENT, NEW, RETURNING = '<c8BHd', 0, 1, 2
local ANY_PERIOD = '-1'

local current = redis.call('HMGET', head, 'period', 'first_cell', 'first_unit_at')
if current[1] ~= period and period ~= ANY_PERIOD then return false end

local now, first_cell = clock(), tonumber(current[2])
local sets, newest, expiry = 1, 0, nil
if lifetime > 0 then sets, newest, expiry = 2, generation_at(now, lifetime) end

local added = {}
local function count(table_index, cell)
  local cells = added[table_index] or {}
  cells[cell] = (cells[cell] or 0) + 1
  added[table_index] = cells
end

local answers, redirections = {}, {}
for index = 0, #draws / DRAW_SIZE - 1 do
  local unit, arm, segments = struct.unpack(DRAW, draws, index * DRAW_SIZE + 1)
  local hashes = 3 + tables + index * sets
  local hash = KEYS[hashes + newest]
  local record = redis.call('HGET', hash, unit)
    or (expiry and redis.call('HGET', KEYS[hashes + 1 - newest], unit))
  if record and #record == ALIAS_SIZE then
    answers[index + 1] = struct.pack(ANSWER, unit, ABSENT, NO_ARM, 0)
    redirections[#redirections + 1] = struct.pack(REDIRECTION, index, record)
  elseif record then
    local weight, stored_arm = plan_of(plan, (struct.unpack(UNIT, record)))
    answers[index + 1] = struct.pack(ANSWER, unit, RETURNING, stored_arm, weight)
  elseif arm == NO_ARM then
    answers[index + 1] = struct.pack(ANSWER, unit, ABSENT, NO_ARM, 0)
  else
    local cell = first_cell + arm
    redis.call('HSET', hash, unit, struct.pack(UNIT, cell, math.floor(now * 100), segments, 0))
    if expiry then redis.call('EXPIREAT', hash, expiry, 'NX') end
    for_each_table(segments, count, cell)
    answers[index + 1] = struct.pack(ANSWER, unit, NEW, arm, (plan_of(plan, cell)))
  end
end

for table_index, cells in pairs(added) do
  for cell, units in pairs(cells) do
    redis.call('BITFIELD', KEYS[3 + table_index], 'INCRBY', 'i64', '#' .. cell, units)
  end
end
for cell, units in pairs(added[0] or {}) do
  redis.call('HINCRBY', head, 'units:' .. cell - first_cell, units)
end
if added[0] and not current[3] then redis.call('HSET', head, 'first_unit_at', now) end
return table.concat(answers) .. table.concat(redirections)
