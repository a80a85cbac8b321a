#!lua flags=allow-oom
-- Remove keys. Redis frees large ones in the background.
return redis.call('UNLINK', unpack(KEYS))
