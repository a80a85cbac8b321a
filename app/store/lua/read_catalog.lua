#!lua flags=no-writes
-- The time and the catalog's header; and its entries, unless the caller's stamp is still current.

local header = redis.call('HMGET', KEYS[1], 'format', 'stamp', 'version')
local stamp = header[2] or ''
local reply = { redis.call('TIME'), header[1] or 0, stamp, header[3] or 0 }
if stamp ~= ARGV[1] then reply[5] = redis.call('HGETALL', KEYS[2]) end
return reply
