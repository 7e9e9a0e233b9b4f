# Prints the races in Google Benchmark's JSON, which has one "key": value a line, and sums up each group.
# A share is the ceiling's time over gpukit's; a ratio is a peer's time over gpukit's.

BEGIN { FS = "\": " }

function close_group() {
  if (cases > 1 && shares) printf "  = share: geometric mean %.1f%%, worst %.1f%%\n", 100 * exp(log_shares / shares), 100 * worst_share
  if (cases > 1 && ratios) printf "  = against the best peer: geometric mean %.2fx, worst %.2fx\n", exp(log_ratios / ratios), worst_ratio
  cases = shares = ratios = log_shares = log_ratios = 0
}

function print_race(    part, line, share, ratio, best, i) {
  split(name, part, "/")
  if (part[1] != group) { close_group(); group = part[1]; print "\n" group }
  ++cases
  if (error != "") { printf "  %-34s FAILED: %s\n", part[2], error; return }
  line = sprintf("  %-34s %9.2f us %6.0f GB/s", part[2], own, bytes / own / 1e3)
  if (ceiling) {
    share = ceiling / own
    line = line sprintf("  %5.1f%% of %s", 100 * share, ceiling_name)
    if (!shares++ || share < worst_share) worst_share = share
    log_shares += log(share)
  }
  for (i = 1; i <= peers; ++i) {
    ratio = peer_time[i] / own
    line = line sprintf("  | %s %.2f us %.2fx", peer_name[i], peer_time[i], ratio)
    if (i == 1 || ratio < best) best = ratio
  }
  if (peers) {
    if (!ratios++ || best < worst_ratio) worst_ratio = best
    log_ratios += log(best)
  }
  print line
}

{ key = $1; sub(/^ *"/, "", key); value = $2; gsub(/^"|"?,?$/, "", value) }

key == "gpu" && value != gpu { gpu = value; print gpu }
key == "name" { name = value; error = ""; ceiling = peers = 0 }
key == "error_message" { error = value }
key == "bytes" { bytes = value + 0 }
key == "us gpukit" { own = value + 0 }
key ~ /^us ceiling / { ceiling = value + 0; ceiling_name = substr(key, 12) }
key ~ /^us peer / { peer_time[++peers] = value + 0; peer_name[peers] = substr(key, 9) }
/^ *}/ && name != "" { print_race(); name = "" }

END { close_group() }
