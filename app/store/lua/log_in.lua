#!lua
-- Make an account and its anonymous id one unit. The first account to claim that id owns it.
-- More KEYS: each account's hash of units; then for each login the hashes of units and of claims of
-- the anonymous id, and of the account's unit, which is the account itself until it is redirected.

local header, cell_weights = unpack(KEYS, 1, 2)
local logins = unpack(ARGV)

local LOGIN, LOGIN_SIZE = '<c8c8c8B', 25 -- unit, account, anonymous id, whether it is entering
local APART, UNKNOWN, LINKED, OWN, KEPT_OUT = 0, 1, 2, 3, 4
local FIRST_HASH, FINGERPRINT_SIZE = 3, 4
local count = #logins / LOGIN_SIZE

-- Without a header the experiment is being deleted, or has not begun, and nothing may be written.
local is_open, writes = unpack(redis.call('HMGET', header, 'revision', 'writes'))
local has_written = false

local function write(...)
  has_written = true
  return redis.call(...)
end

local function arm_of(record)
  return (select(2, weights_of(cell_weights, (struct.unpack(UNIT, record)))))
end

local function state_of(record, if_enrolled)
  if not record then return APART end
  return record == BARRED and KEPT_OUT or if_enrolled
end

local function log_in(index, unit, account, anonymous, entering)
  local accounts, place = KEYS[FIRST_HASH + index], FIRST_HASH + count + 4 * index
  local anonymous_units, anonymous_claims, units, claims = unpack(KEYS, place, place + 3)
  local own = redis.call('HGET', units, unit)
  local earlier = redis.call('HGET', anonymous_units, anonymous)
  local claim = redis.call('HGET', anonymous_claims, anonymous)
  local fingerprint = account:sub(1, FINGERPRINT_SIZE)

  if own == anonymous and earlier and not is_alias(earlier) then
    if not claim then write('HSET', anonymous_claims, anonymous, account) end -- by an older release
    return state_of(earlier, LINKED)
  end
  if earlier == account and not own then return UNKNOWN end -- the account has yet to be enrolled
  local is_anothers = is_alias(earlier) or claim and claim:sub(1, FINGERPRINT_SIZE) ~= fingerprint
  if is_anothers then return state_of(own, OWN) end

  if is_alias(own) then
    if earlier or own == anonymous then redirect(index, own) end
    return OWN
  elseif own then
    if earlier and not claim then -- a second device, which stays a unit of its own
      write('HSET', anonymous_claims, anonymous, fingerprint)
      local both_enrolled = own ~= BARRED and earlier ~= BARRED
      if both_enrolled and arm_of(own) ~= arm_of(earlier)
        and write('HSETNX', claims, unit .. IN_TWO_ARMS, '') == 1
      then write('HINCRBY', header, 'in_two_arms', 1) end
    end
    return state_of(own, OWN)
  elseif earlier then -- this also replaces an alias to a unit that has been forgotten
    write('HSET', accounts, account, anonymous)
    write('HSET', anonymous_claims, anonymous, account)
    return state_of(earlier, LINKED)
  elseif unit ~= account then
    write('HDEL', accounts, account)
    redirect(index, account)
  elseif entering == 1 then -- the anonymous id will name the account's unit
    write('HSET', anonymous_units, anonymous, account)
    write('HSET', claims, account, anonymous)
  end
  return UNKNOWN
end

local answers = {}
for index = 0, count - 1 do
  local outcome = is_open and log_in(index, struct.unpack(LOGIN, logins, index * LOGIN_SIZE + 1))
  answers[index + 1] = string.char(outcome or UNKNOWN)
end
return reply(header, writes, has_written, answers)
