# Prints the races group by group, and then the worst of all.
# A share is the ceiling's time over gpukit's; a ratio is a peer's time over gpukit's.

function note(kind, group, figure) {
  if (!count[kind, group]++ || figure < worst[kind, group]) worst[kind, group] = figure
  logs[kind, group] += log(figure)
  listed[kind] = listed[kind] sprintf("  %5.2f  %s\n", figure, name)
}

function take_race(    part, line, best, i) {
  split(name, part, "/")
  if (!cases[part[1]]++) groups[++group_count] = part[1]
  line = sprintf("  %-40s ", part[2])
  if (error != "") { lines[part[1]] = lines[part[1]] line "FAILED: " error "\n"; return }
  line = line sprintf("%9.2f us %6.0f GB/s", own, bytes / own / 1e3)
  if (ceiling) {
    line = line sprintf("  %5.1f%% of %s", 100 * ceiling / own, ceiling_name)
    note("share", part[1], ceiling / own)
  }
  for (i = 1; i <= peers; ++i) {
    line = line sprintf("  | %s %.2f us %.2fx", peer_name[i], peer_time[i], peer_time[i] / own)
    if (i == 1 || peer_time[i] < best) best = peer_time[i]
  }
  if (peers) note("ratio", part[1], best / own)
  lines[part[1]] = lines[part[1]] line "\n"
}

function sum_up(kind, group, format, scale) {
  if (count[kind, group] > 1) printf format, scale * exp(logs[kind, group] / count[kind, group]), scale * worst[kind, group]
}

function print_worst(kind, title,    lowest) {
  if (listed[kind] == "") return
  print "\n" title
  fflush()
  lowest = "sort -n | sed 10q"
  printf "%s", listed[kind] | lowest
  close(lowest)
}

END {
  if (group_count) print gpu
  for (g = 1; g <= group_count; ++g) {
    printf "\n%s\n%s", groups[g], lines[groups[g]]
    sum_up("share", groups[g], "  = share: geometric mean %.1f%%, worst %.1f%%\n", 100)
    sum_up("ratio", groups[g], "  = against the best peer: geometric mean %.2fx, worst %.2fx\n", 1)
  }
  print_worst("share", "The worst shares of the ceiling")
  print_worst("ratio", "The worst ratios to the best peer")
}
