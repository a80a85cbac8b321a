#!lua
-- Credit rewards on one metric to the cells in which their units were enrolled.
-- KEYS: head, plan, the metric's tables, then for each reward its unit's hash (two if units
-- expire) and, for a sum, as many hashes of events.
-- Returns a status and an arm for each reward; nil if the caller's config is not current, since
-- it may then not know every arm and segment.

local head, plan = KEYS[1], KEYS[2]
local metric, is_sum, tables = tonumber(ARGV[1]), ARGV[2] == 'sum', tonumber(ARGV[3])
local window, lifetime, revision, rewards = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6], ARGV[7]
local REWARD, REWARD_SIZE = '<c8c8dBB', 26 -- unit, event, value, was capped, named the experiment
local CELL, CELL_SIZE = '<ddddd', 40 -- conversions, total, squares, delays, squared delays
local ANSWER, RECORDED, DUPLICATE, LATE, UNASSIGNED = '<BH', 0, 1, 2, 3

if redis.call('HGET', head, 'revision') ~= revision then return false end

local now = clock()
local sets = lifetime > 0 and 2 or 1
local metric_bit = 2 ^ metric

local tallies = {} -- by arm for recorded rewards, and by name for the others
local function tally(name)
  tallies[name] = (tallies[name] or 0) + 1
end

local changed = {}
local function add(table_index, cell, conversions, total, squares, delay)
  if table_index >= tables then return end -- a segment of a config that Redis has lost
  local cells = changed[table_index] or {}
  local sums = cells[cell]
  if not sums then
    local offset = cell * CELL_SIZE
    local stored = redis.call('GETRANGE', KEYS[3 + table_index], offset, offset + CELL_SIZE - 1)
    sums = stored == '' and { 0, 0, 0, 0, 0 } or { struct.unpack(CELL, stored) }
    changed[table_index], cells[cell] = cells, sums
  end
  sums[1], sums[2], sums[3] = sums[1] + conversions, sums[2] + total, sums[3] + squares
  sums[4], sums[5] = sums[4] + delay, sums[5] + delay * delay
end

local function credit(hash_index, record, unit, event, value, capped)
  local cell, enrolled_at, segments, converted = struct.unpack(UNIT, record)
  local _, arm, covered = plan_of(plan, cell)
  if bit.band(covered, metric_bit) == 0 then return UNASSIGNED end
  local events, total_field = KEYS[hash_index + sets], unit .. string.char(metric)
  if is_sum and redis.call('HEXISTS', events, total_field .. event) == 1 then
    return DUPLICATE, arm
  elseif not is_sum and bit.band(converted, metric_bit) ~= 0 then
    return DUPLICATE, arm
  end
  local age = math.max(now - enrolled_at / 100, 0)
  if age > window then return LATE, arm end

  local before = 0
  if is_sum then
    local stored = redis.call('HGET', events, total_field)
    if stored then before = struct.unpack('<d', stored) end
    redis.call('HSET', events, total_field, struct.pack('<d', before + value), total_field .. event, '')
    if lifetime > 0 then
      redis.call('PEXPIREAT', events, redis.call('PEXPIRETIME', KEYS[hash_index]))
    end
  elseif value > 0 then
    local marked = struct.pack(UNIT, cell, enrolled_at, segments, converted + metric_bit)
    redis.call('HSET', KEYS[hash_index], unit, marked)
  end
  if value > 0 then
    local first = before == 0 and 1 or 0
    local delay = first * math.log(1 + 24 * age / window)
    for_each_table(segments, add, cell, first, value, value * (2 * before + value), delay)
    tally(arm)
    if capped == 1 then tally('capped') end
  end
  return RECORDED, arm
end

local answers, redirections = {}, {}
for index = 0, #rewards / REWARD_SIZE - 1 do
  local unit, event, value, capped, named = struct.unpack(REWARD, rewards, index * REWARD_SIZE + 1)
  local hashes = 3 + tables + index * sets * (is_sum and 2 or 1)
  local status, arm = UNASSIGNED, nil
  for hash_index = hashes, hashes + sets - 1 do
    local record = redis.call('HGET', KEYS[hash_index], unit)
    if record and #record == ALIAS_SIZE then
      redirections[#redirections + 1] = struct.pack(REDIRECTION, index, record)
      named = 0 -- it is tallied when it comes again
      break
    elseif record then
      status, arm = credit(hash_index, record, unit, event, value, capped)
      break
    end
  end
  if value > 0 and status == LATE then tally('late') end
  if value > 0 and status == UNASSIGNED and named == 1 then tally('unassigned') end
  answers[index + 1] = struct.pack(ANSWER, status, arm or NO_ARM)
end

for table_index, cells in pairs(changed) do
  for cell, sums in pairs(cells) do
    redis.call('SETRANGE', KEYS[3 + table_index], cell * CELL_SIZE, struct.pack(CELL, unpack(sums)))
  end
end
for name, amount in pairs(tallies) do
  local field = tonumber(name) and 'recorded:' .. metric .. ':' .. name or name .. ':' .. metric
  redis.call('HINCRBY', head, field, amount)
end
return table.concat(answers) .. table.concat(redirections)
