# Reads what `protoc --decode` prints of a Perfetto trace, holds it to the rules of Perfetto's importer,
# and gives what that would end up with. Every field is a list here, as on the wire.

def parse:
  reduce (inputs | ltrimstr(" ") | sub("^ +"; "")) as $line ([{}];
    if $line == "}" then .[-1] as $done | .[:-1] | .[-1][$done._name] += [$done | del(._name)]
    elif $line | test("^[a-z_]+ {$") then . + [{_name: $line[:-2]}]
    else ($line | capture("^(?<key>[a-z_]+): (?<value>.*)") // error("an unknown field: \($line)")) as $field
      | .[-1][$field.key] += [$field.value
          | if startswith("\"") then .[1:-1] elif $field.key | endswith("uuid") then . else fromjson end]
    end) | .[0].packet;

def rule($holds; $name): if $holds then . else error("broken rule: \($name)") end;
def rises: . == sort;
def by_iid($field): [.[].interned_data[]?[$field][]?]
  | rule(map(.iid[0]) | length == (unique | length) and all(. > 0); "ids of \($field) are unique, and from 1")
  | INDEX(.iid[0]);
def known($table): $table[tostring] // error("broken rule: id \(.) is interned");

parse
| . as $packets
| (.[0].clock_snapshot[0].clocks | INDEX(.clock_id[0]) | map_values(.timestamp[0])) as $clocks
| rule($clocks["4"] and $clocks["6"]; "it opens with the coarse monotonic clock and the boot clock")
| rule(map(.trusted_packet_sequence_id[0]) | unique | length == 1 and .[0] > 0; "one sequence")
| rule(map(.sequence_flags[0] | select(. > 0)) | .[0] == 1 and (.[1:] | all(. == 2)); "state is cleared once, first")
| rule(map(select(.profile_packet) | .timestamp[0]) | rises; "profiles stay in order when sorted by time")
| rule([.[].profile_packet[]?.index[0]] | . == [range(length)]; "the index counts from 0")
| by_iid("function_names") as $names | by_iid("frames") as $frames | by_iid("callstacks") as $stacks
| by_iid("mappings") as $mappings | by_iid("mapping_paths") as $paths | by_iid("build_ids") as $builds
| rule([$paths[].str[0]] | all(contains("/") | not); "paths are interned a part at a time")
| ($mappings | map_values((.build_id[0] | known($builds)) as $_ | [.path_string_ids[] | known($paths).str[0]] | join("/"))) as $files
| ($stacks | map_values([.frame_ids[] | known($frames)
    | {file: (.mapping_id[0] | known($files)), pc: .rel_pc[0], name: (.function_name_id[0] | known($names).str[0])}])) as $sites
| [.[].profile_packet[]?.process_dumps[] | . as $dump | .samples[]
    | {pid: $dump.pid[0], heap: $dump.heap_name[0], id: .callstack_id[0], time: $dump.timestamp[0],
       totals: [.self_allocated[0], .self_freed[0], .alloc_count[0], .free_count[0]]}] as $samples
| rule($samples | all(.heap | contains(":") or . == "com.android.art" | not); "heap names")
| ($samples | group_by([.pid, .id])) as $lives
| rule($lives | map(.[0] | [.pid, (.id | known($sites))]) | length == (unique | length); "one id and heap for a process's call site")
| rule($lives | all(map(.totals) | transpose | all(rises)); "totals never go down")
| ([.[].track_descriptor[]?] | INDEX(.uuid[0])) as $tracks
| [.[] | .timestamp[0] as $time | .track_event[]? | (.track_uuid[0] | known($tracks)) as $track
    | rule((.type[0] == 4) == ($track.counter != null); "counters are on counter tracks")
    | {pid: ($track.parent_uuid[0] | known($tracks)).process[0].pid[0], track: $track.name[0], name: .name[0],
       value: .counter_value[0], boot_seconds: ($time / 1e9)}] as $events
| {
    stacks: $lives | map(.[-1] | {pid, heap, frames: (.id | known($sites) | map(.name)),
                                  bytes: (.totals[0] - .totals[1]), count: (.totals[2] - .totals[3])}),
    dumps: $samples | map((.time - $clocks["4"]) / 1e9) | unique,
    is_marked: any($packets[].profile_packet[]?.process_dumps[]; .disconnected[0] or .buffer_overran[0]),
    events: $events
  }
