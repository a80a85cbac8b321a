-- Makes wrk send an exact number of requests, so that the service's counts can be checked exactly.
-- Arguments: requests, items in each (0 for a lone body), a template with one or two %d for the
-- user's number, the text that each answer must have, the first user's number, and how many experiments
-- to spread the users over, whose number replaces ##. A template that starts with / is a GET.

local total, items, template, expected, user, experiments
local sent, answered = -1, 0 -- wrk asks for one request up front, only to check it
wrong = 0 -- global, so that done() can read it

local threads = {}
function setup(thread) table.insert(threads, thread) end

function init(args)
  total, items, template, expected = tonumber(args[1]), tonumber(args[2]), args[3], args[4]
  user, experiments = tonumber(args[5]), tonumber(args[6])
  wrk.method, wrk.headers['Content-Type'] = 'POST', 'application/json'
end

local function next_item()
  user = user + 1
  local item = template:format(user - 1, user - 1)
  return experiments > 1 and (item:gsub('##', user % experiments)) or item
end

function request()
  sent = sent + 1
  if sent == 0 then return wrk.format() end
  if sent > total then return '' end
  if template:sub(1, 1) == '/' then return wrk.format('GET', next_item()) end
  if items == 0 then return wrk.format(nil, nil, nil, next_item()) end
  local batch = {}
  for index = 1, items do batch[index] = next_item() end
  return wrk.format(nil, nil, nil, '{"items":[' .. table.concat(batch, ',') .. ']}')
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) then wrong = wrong + 1 end
  answered = answered + 1
  if answered == total then
    print('finished')
    io.flush()
    wrk.thread:stop()
  end
end

function done(summary, latency)
  print(('{"answered": %d, "wrong": %d, "p50": %d, "p99": %d}'):format(
    summary.requests, threads[1]:get('wrong'), latency:percentile(50), latency:percentile(99)))
end
