# Turns --help into roff, a paragraph at a time. A line "topic: WORD" starts a further page of help.

function escaped(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/`/, "\\(ga", text)
  gsub(/'/, "\\(aq", text)
  return "\\&" text
}

function section(title) {
  if (topic == "" && title != current) print ".SH " title
  current = title
}

# A row of a table is a term, and its meaning after two spaces or on the next line.
function row(line,    term) {
  if (line ~ /^       /) {
    sub(/^ +/, "", line)
    print escaped(line)
    return
  }
  sub(/^ +/, "", line)
  if (line ~ /^-/ || line ~ /^[a-z_]+=/) match(line, / +/); else match(line, /  +/)
  term = RSTART ? substr(line, 1, RSTART - 1) : line
  print ".TP\n.B " escaped(term)
  if (RSTART) print escaped(substr(line, RSTART + RLENGTH))
}

function usage(    i) {
  section("SYNOPSIS")
  for (i = 1; i <= count; i++) {
    sub(/^(usage:)? +/, "", lines[i])
    sub(/  +/, ": ", lines[i])
    if (index(lines[i], name) == 1) print ".HP 4"
    print escaped(lines[i])
  }
}

function paragraph(    i, is_table) {
  for (i = 1; i <= count; i++) if (lines[i] ~ /  /) is_table = 1
  if (lines[1] ~ /^usage:/) {
    if (topic == "") usage()
  } else if (sub(/^example: /, "", lines[1])) {
    print ".PP\nFor example:\n.IP\n.EX"
    for (i = 1; i <= count; i++) print escaped(lines[i])
    print ".EE"
  } else if (lines[1] ~ /^  -/) {
    section("OPTIONS")
    for (i = 1; i <= count; i++) if (!(lines[i] in shared)) row(lines[i])
    for (i = 1; i <= count && topic == ""; i++) shared[lines[i]]
  } else {
    section("DESCRIPTION")
    print ".PP"
    for (i = 1; i <= count; i++) {
      if (is_table && lines[i] !~ /^[a-z]+:$/) row(lines[i]); else print escaped(lines[i])
    }
  }
  count = 0
}

BEGIN {
  printf ".TH %s 8 \"\" \"sanfs %s\"\n.nh\n.ad l\n", toupper(name), version
  printf ".SH NAME\n%s \\- %s\n", name, summary
}
/^topic: / || /^$/ { if (count) paragraph() }
/^topic: / { topic = $2; print ".SH " toupper(name " " topic); next }
/./ { lines[++count] = $0 }
END {
  if (count) paragraph()
  print ".SH SEE ALSO\nThe manual, which starts at \\fIshare/doc/sanfs/README.md\\fP."
}
