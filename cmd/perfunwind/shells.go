package main

import (
	"fmt"
	"strings"
)

const bashScript = `# shellcheck shell=bash
# Completions for perfunwind.

# _perfunwind_flags sets flags and arguments for a command, and for one of its flags what its value is.
_perfunwind_flags() {
	value=
	case $1 in
{commands}	esac
}

_perfunwind() {
	local command='' flags='' arguments='' value='' word=${COMP_WORDS[COMP_CWORD]} i=1 first=0
	case ${COMP_WORDS[1]} in
	{pattern}) ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]} i=2 ;;
	esac
	_perfunwind_flags "$command" ''
	for (( ; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == = ]]; then
			continue
		elif [[ $value ]]; then
			# Bash splits a word at these, as in sched:sched_switch.
			[[ ${COMP_WORDS[i]} == : || ${COMP_WORDS[i + 1]} == : ]] || value=
		elif [[ ${COMP_WORDS[i]} == -* ]]; then
			_perfunwind_flags "$command" "${COMP_WORDS[i]}"
		elif [[ $arguments == PROGRAM ]]; then
			first=$i
			break
		fi
	done
	[[ $word == = ]] && word=

	local kind=${value:-$arguments}
	if ((first)); then
		kind=FILE
	elif [[ ! $value && $word == -* ]]; then
		kind=$flags
	elif ((COMP_CWORD == 1)) && [[ ! $word ]]; then
		kind='{names}'
	fi
	case $kind in
	OTHER) COMPREPLY=() ;;
	PROGRAM) mapfile -t COMPREPLY < <(compgen -c -- "$word") ;;
	DIR) mapfile -t COMPREPLY < <(compgen -d -- "$word") ;;
	FILE) mapfile -t COMPREPLY < <(compgen -f -- "$word") ;;
	*) mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "$kind" -- "${word##*,}") ;;
	esac
	if [[ $COMP_CWORD == 1 && $kind == FILE ]]; then
		mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -W '{names}' -- "$word")
	fi
	[[ $kind != @(PROGRAM|DIR|FILE) ]] || compopt -o filenames 2>/dev/null
	return 0
}
complete -F _perfunwind perfunwind
`

func bashCompletion(all []completable) string {
	var cases strings.Builder
	for _, c := range all {
		var flags []string
		var values strings.Builder
		for _, o := range c.options {
			flags = append(flags, o.spellings...)
			if o.value != "" {
				fmt.Fprintf(&values, "\t\t%s) value='%s' ;;\n", strings.Join(o.spellings, " | "), o.bashValue())
			}
		}
		arguments := "FILE"
		if c.runsProgram {
			arguments = "PROGRAM"
		} else if c.arguments != nil {
			arguments = strings.Join(c.arguments, " ")
		}
		fmt.Fprintf(&cases, "\t'%s')\n\t\tflags='%s'\n\t\targuments='%s'\n\t\tcase $2 in\n%s\t\tesac\n\t\t;;\n",
			c.name, strings.Join(flags, " "), arguments, &values)
	}
	names := namesOf(all[1:])
	return strings.NewReplacer(
		"{commands}", cases.String(), "{pattern}", strings.Join(names, " | "), "{names}", strings.Join(names, " ")).Replace(bashScript)
}

func (o *option) bashValue() string {
	switch {
	case len(o.choices) > 0:
		return strings.Join(o.choices, " ")
	case o.value == "FILE" || o.value == "DIR":
		return o.value
	}
	return "OTHER"
}

const zshScript = `#compdef perfunwind

_perfunwind_argument() {
	local -a subcommands=(
{names}	)
	(( CURRENT == 2 )) && _describe command subcommands
	_files
}

_perfunwind() {
	local command
	if (( CURRENT > 2 )) && [[ $words[2] == ({pattern}) ]]; then
		command=$words[2]
		shift words
		(( CURRENT-- ))
	fi
	case $command in
{commands}	esac
}

if [[ $funcstack[1] == _perfunwind ]]; then
	_perfunwind "$@"
else
	compdef _perfunwind perfunwind
fi
`

func zshQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func zshCompletion(all []completable) string {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	var names, cases strings.Builder
	for _, c := range all {
		stop, arguments := "", "*:file:_files"
		switch {
		case c.name == "":
			arguments = "*:file:_perfunwind_argument"
		case c.runsProgram:
			stop = " -A '-*'"
			arguments = "*::program:_normal"
		case c.arguments != nil:
			arguments = ":subject:(" + strings.Join(c.arguments, " ") + ")"
		}
		fmt.Fprintf(&cases, "\t'%s') _arguments -S%s \\\n", c.name, stop)
		for _, o := range c.options {
			for _, spelling := range o.spellings {
				if o.value != "" && len(spelling) > 2 {
					spelling += "="
				}
				fmt.Fprintf(&cases, "\t\t%s \\\n", zshQuote("*"+spelling+"["+escape(o.description)+"]"+o.zshValue()))
			}
		}
		fmt.Fprintf(&cases, "\t\t%s ;;\n", zshQuote(arguments))
		if c.name != "" {
			fmt.Fprintf(&names, "\t\t%s\n", zshQuote(c.name+":"+c.summary))
		}
	}
	return strings.NewReplacer(
		"{commands}", cases.String(), "{pattern}", strings.Join(namesOf(all[1:]), "|"), "{names}", names.String()).Replace(zshScript)
}

func (o *option) zshValue() string {
	switch {
	case o.value == "":
		return ""
	case len(o.choices) > 0:
		return ":" + o.value + ":(" + strings.Join(o.choices, " ") + ")"
	case o.value == "FILE":
		return ":FILE:_files"
	case o.value == "DIR":
		return ":DIR:_files -/"
	}
	return ":" + o.value + ": "
}

const fishScript = `# Completions for perfunwind.

function __perfunwind_runs
	set -l words (commandline -opc)
	contains -- "$words[2]" {names}; or set words[2] ''
	test "$words[2]" = "$argv[1]"
end

`

func fishQuote(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'"
}

func fishCompletion(all []completable) string {
	var script strings.Builder
	script.WriteString(strings.Replace(fishScript, "{names}", strings.Join(namesOf(all[1:]), " "), 1))
	for _, c := range all {
		if c.name != "" {
			fmt.Fprintf(&script, "complete -c perfunwind -n 'test (count (commandline -opc)) = 1' -a %s -d %s\n", c.name, fishQuote(c.summary))
		}
		start := "complete -c perfunwind -n '__perfunwind_runs " + c.name + "'"
		if c.arguments != nil {
			fmt.Fprintf(&script, "%s -f -a '%s'\n", start, strings.Join(c.arguments, " "))
		}
		for _, o := range c.options {
			fmt.Fprintf(&script, "%s%s%s -d %s\n", start, o.fishNames(), o.fishValue(), fishQuote(o.description))
		}
	}
	return script.String()
}

func (o *option) fishNames() (names string) {
	for _, spelling := range o.spellings {
		switch {
		case strings.HasPrefix(spelling, "--"):
			names += " -l " + spelling[2:]
		case len(spelling) == 2:
			names += " -s " + spelling[1:]
		default:
			names += " -o " + spelling[1:]
		}
	}
	return names
}

func (o *option) fishValue() string {
	switch {
	case o.value == "":
		return ""
	case len(o.choices) > 0:
		return " -x -a '" + strings.Join(o.choices, " ") + "'"
	case o.value == "FILE":
		return " -r"
	case o.value == "DIR":
		return " -x -a '(__fish_complete_directories)'"
	}
	return " -x"
}
