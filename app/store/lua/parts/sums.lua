-- A unit's sum on one metric. It counts for the sum of its events, kept between 0 and a limit.
-- The total's field holds what counts. A second field has the rest, once there is any to tell.

local REST_SUFFIX = '+'
local REST = '<dddI4' -- excess over the total, cut from single events, turnover, events
local EXACT_BELOW = 1e6 -- a double holds nine decimals up to here

-- Without the residue of binary arithmetic, so that an order less its refunds is exactly 0.
local function tidy(amount, turnover)
  local size = math.abs(amount)
  if size < turnover * 1e-14 then return 0 end
  return size < EXACT_BELOW and math.floor(amount * 1e9 + 0.5) / 1e9 or amount
end

local function read_sum(events, field)
  local stored = redis.call('HMGET', events, field, field .. REST_SUFFIX)
  local total = stored[1] and struct.unpack(TOTAL, stored[1]) or 0
  local excess, cut, turnover, count = 0, 0, total, stored[1] and 1 or 0
  if stored[2] then excess, cut, turnover, count = struct.unpack(REST, stored[2]) end
  return { total = total, excess = excess, cut = cut, turnover = turnover, events = count }
end

-- How much of what was sent the two limits keep out of the total.
local function capped_amount(sum)
  return sum.cut + math.max(sum.excess, 0)
end

-- Returns whether either limit kept any of this event out.
local function add_to_sum(sum, value, event_max, unit_max)
  local limited = math.max(-event_max, math.min(value, event_max))
  sum.events, sum.turnover = sum.events + 1, sum.turnover + math.abs(limited)
  local net = tidy(sum.total + sum.excess + limited, sum.turnover)
  sum.total = math.max(0, math.min(net, unit_max))
  sum.excess, sum.cut = net - sum.total, sum.cut + (value - limited)
  return limited ~= value or (value > 0 and sum.excess > 0)
end

local function write_sum(events, field, sum, event)
  redis.call('HSET', events, field, struct.pack(TOTAL, sum.total), field .. event, '')
  if sum.events > 1 or sum.excess ~= 0 or sum.cut ~= 0 then
    local rest = struct.pack(REST, sum.excess, sum.cut, sum.turnover, sum.events)
    redis.call('HSET', events, field .. REST_SUFFIX, rest)
  end
end

local function remove_sum(events, field)
  redis.call('HDEL', events, field, field .. REST_SUFFIX)
end
