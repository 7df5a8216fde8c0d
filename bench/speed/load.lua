-- Asks a proxy for each URL of a file in turn, and prints the totals as JSON.
-- Arguments: the file, and the value of Purpose. There is no response(): it would make wrk the bottleneck.
local requests, turn = {}, 0

function init(args)
  for url in io.lines(args[1]) do
    local headers = { Host = url:match("//([^/]+)"), ["User-Agent"] = "bench", Accept = "*/*", Purpose = args[2] }
    requests[#requests + 1] = wrk.format("GET", url, headers)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"answers":%d,"seconds":%f,"bytes":%d,"p99Ms":%f,"notOk":%d,"broken":%d}',
    summary.requests, summary.duration / 1e6, summary.bytes, latency:percentile(99) / 1e3,
    errors.status, errors.connect + errors.read + errors.write + errors.timeout))
end
