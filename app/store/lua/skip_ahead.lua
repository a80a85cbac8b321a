#!lua flags=allow-oom
-- Take an experiment's count of writes past any that a worker can remember.

local header = unpack(KEYS)
return redis.call('HINCRBY', header, 'writes', '1000000000')
