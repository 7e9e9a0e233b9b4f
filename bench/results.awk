# Reads Google Benchmark's JSON, which has one "key": value a line, and calls take_race() at the end of each race.

BEGIN { FS = "\": " }

{ key = $1; sub(/^ *"/, "", key); value = $2; gsub(/^"|"?,?$/, "", value) }

key == "gpu" { gpu = value }
key == "name" { name = value; sub(/\/iterations.*/, "", name); error = ""; ceiling = peers = 0 }
key == "error_message" { error = value }
key == "bytes" { bytes = value + 0 }
key == "us gpukit" { own = value + 0 }
key ~ /^us ceiling / { ceiling = value + 0; ceiling_name = substr(key, 12) }
key ~ /^us peer / { peer_time[++peers] = value + 0; peer_name[peers] = substr(key, 9) }
/^ *}/ && name != "" { take_race(); name = "" }
