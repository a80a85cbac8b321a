#!lua
-- Credit rewards on one metric to the cells in which their units were enrolled.
-- More KEYS: the metric's tables; for each reward, its unit's hash (two if units expire) and, for
-- a sum, as many hashes of events; then, in a switchback, two hashes of clusters' events for each.
-- Answers with a status and an arm for each; nil if the caller's config is not current, since it
-- may then not know every arm and segment.

local header, cell_weights = unpack(KEYS, 1, 2)
local revision, rules, table_count, lifetime, rewards = unpack(ARGV)

local RULES = '<BBdddddd'
local metric, kind, event_max, unit_max, most_events, window, grace, cluster_memory =
  struct.unpack(RULES, rules)
-- Unit, value, time and address. A sum's event and its cluster's event follow.
local REWARD, REWARD_ON_SUM, REWARD_SIZE = '<c8ddB', '<c8ddBc8c8', 41
local NAMED, TO_ALL, TO_ALL_ADMITTED = 0, 1, 2
local RECORDED, DUPLICATE, LATE, EARLY, UNASSIGNED, KEPT_OUT, FULL = 0, 1, 2, 3, 4, 5, 6
local ANSWER, FIRST_TABLE, SUM, CLOCK_SLACK = '<BH', 3, 1, 60

local current, writes = unpack(redis.call('HMGET', header, 'revision', 'writes'))
if current ~= revision then return false end

local now, band, log, metric_bit = clock(), bit.band, math.log, 2 ^ metric
local sets, is_sum = lifetime == '0' and 1 or 2, kind == SUM
local oldest_open = now - window - grace -- a unit that entered before this takes no rewards
local changes = memo(no_change) -- by cohort
local tallies = {} -- by name, or by arm for recorded rewards
local function tally(name) tallies[name] = (tallies[name] or 0) + 1 end

-- The arm of each cell, or false if the metric was not listed in its period.
local arms = memo(function(cell)
  local _, arm, listed = weights_of(cell_weights, cell)
  return band(listed, metric_bit) ~= 0 and arm
end)

local function add_event(place, unit, event, value, change, delay)
  local events, field = KEYS[place + sets], total_field(unit, metric)
  local sum = read_sum(events, field)
  -- Refunds have room of their own, so that a unit which is full can still be put right.
  if sum.events >= (value < 0 and 2 or 1) * most_events then return FULL end
  local before, capped_before = sum.total, capped_amount(sum)
  if add_to_sum(sum, value, event_max, unit_max) then tally('capped') end
  write_sum(events, field, sum, event)
  if sets == 2 then redis.call('PEXPIREAT', events, redis.call('PEXPIRETIME', KEYS[place])) end
  move_total(change, before, sum.total, delay)
  change.capped = change.capped + (capped_amount(sum) - capped_before)
  return RECORDED
end

local function credit(place, record, unit, event, value, time)
  if not record then return UNASSIGNED, NO_ARM end
  if #record == KEY_SIZE then return KEPT_OUT, NO_ARM end
  local cell, enrolled_at, segments, converted = struct.unpack(UNIT, record)
  local arm, entered = arms[cell], enrolled_at / 100
  if not arm then return KEPT_OUT, NO_ARM end
  if converted > 0 and band(converted, metric_bit) ~= 0 or is_sum
    and redis.call('HEXISTS', KEYS[place + sets], total_field(unit, metric) .. event) == 1
  then return DUPLICATE, arm end
  if time < entered - CLOCK_SLACK then return EARLY, arm end
  local age = (time < now and time or now) - entered
  if age > window or entered < oldest_open then return LATE, arm end

  local delay = age > 0 and log(1 + 24 * age / window) or 0 -- as stats/speed_guard.py has it
  if is_sum then
    return add_event(place, unit, event, value, changes[segments * CELLS + cell], delay), arm
  elseif value > 0 then
    local marked = struct.pack(UNIT, cell, enrolled_at, segments, converted + metric_bit)
    redis.call('HSET', KEYS[place], unit, marked)
    add_conversion(changes[segments * CELLS + cell], delay)
  end
  return RECORDED, arm
end

-- A switchback's retry may come in a later slot, and so for another unit.
local function credit_in_one_slot(memory, cluster_event, ...)
  local credited_arm = find_record(cluster_event, memory, 2)
  if credited_arm then return DUPLICATE, tonumber(credited_arm) end
  local status, arm = credit(...)
  if status == RECORDED then
    local newest, expiry = generation_at(now, cluster_memory)
    redis.call('HSET', KEYS[memory + newest], cluster_event, arm)
    redis.call('EXPIREAT', KEYS[memory + newest], expiry, 'NX')
  end
  return status, arm
end

local function tally_outcome(status, arm, address, record)
  if status == FULL then return end
  if status == LATE then tally('late') elseif status == EARLY then tally('early') end
  if address == NAMED then
    if arm == NO_ARM and record ~= BARRED then tally('unassigned') end
  elseif status == UNASSIGNED then
    tally('unmatched')
    if address == TO_ALL_ADMITTED then tally('unmatched_admitted') end
  elseif arm ~= NO_ARM then
    tally('matched')
  end
end

local packed = memo(function(both) return struct.pack(ANSWER, both % 8, math.floor(both / 8)) end)
local answers, count, keys_each = {}, #rewards / REWARD_SIZE, is_sum and 2 * sets or sets
local first_hash, reward_format = FIRST_TABLE + table_count, is_sum and REWARD_ON_SUM or REWARD
for index = 0, count - 1 do
  local unit, value, time, address, event, cluster_event =
    struct.unpack(reward_format, rewards, index * REWARD_SIZE + 1)
  local record, place = find_record(unit, first_hash + index * keys_each, sets)
  local status, arm
  if cluster_memory == 0 then
    status, arm = credit(place, record, unit, event, value, time)
  else
    local memory = first_hash + count * keys_each + 2 * index
    status, arm = credit_in_one_slot(memory, cluster_event, place, record, unit, event, value, time)
  end
  if status == KEPT_OUT and is_alias(record) then
    redirect(index, record)
  elseif value ~= 0 then
    if status == RECORDED then tallies[arm] = (tallies[arm] or 0) + 1 end
    if status ~= RECORDED or address ~= NAMED then tally_outcome(status, arm, address, record) end
  end
  answers[index + 1] = packed[arm * 8 + status]
end

if not is_sum then -- each conversion is worth 1
  for _, change in pairs(changes) do
    change.total, change.squares = change.conversions, change.conversions
  end
end
change_tables(header, metric, FIRST_TABLE, tonumber(table_count), changes)
for name, amount in pairs(tallies) do
  local field = tonumber(name) and 'recorded:' .. metric .. ':' .. name or name .. ':' .. metric
  redis.call('HINCRBY', header, field, amount)
end
return reply(header, writes, next(tallies), answers)
