# Lists the cases whose time differs by more than 5% between two result files, and fails if any is slower.

FNR == 1 { ++file }

function take_race(    change) {
  if (file == 1) { if (error == "") before[name] = own; return }
  if (!(name in before)) return
  ++compared
  if (error != "") { ++slower; printf "FAILED  %s: %s\n", name, error; return }
  change = own / before[name] - 1
  if (change > 0.05) ++slower
  if (change > 0.05 || change < -0.05) {
    printf "%s  %s: %.2f us to %.2f us, %+.0f%%\n", (change > 0 ? "SLOWER" : "faster"), name, before[name], own, 100 * change
  }
}

END { printf "%d of %d cases in both files are slower\n", slower, compared; exit slower > 0 || compared == 0 }
