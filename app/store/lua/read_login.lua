#!lua flags=no-writes
-- The unit that an id is an alias for, and the id that is an alias for it. Either may be nil.

local units, claims = unpack(KEYS)
local unit = unpack(ARGV)

local record, claim = redis.call('HGET', units, unit), redis.call('HGET', claims, unit)
return { is_alias(record) and record, is_alias(claim) and claim }
