-- For wrk: POST the lines of a file in turn, with the headers that kube-apiserver sends, and print the result as JSON.
local requests, position = {}, 0

function init(args)
  local headers = {
    ["Content-Type"] = "application/json",
    ["Accept"] = "application/json, */*",
    ["Accept-Encoding"] = "gzip",
    ["User-Agent"] = "kube-apiserver-admission",
  }
  for line in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, headers, line)
  end
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"requests": %d, "rate": %f, "p99_ms": %f, "errors": %d}\n', summary.requests,
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout))
end
