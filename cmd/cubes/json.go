package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

func addJSONFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON, one object a line")
}

// formatJSONLine returns record as one line of JSON. It also escapes DEL and the C1
// control characters, which JSON allows unescaped and terminals interpret.
func formatJSONLine(record any) string {
	var encoded, line strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(record); err != nil {
		panic(err) // records contain only strings and finite numbers
	}
	for _, r := range encoded.String() {
		if r != '\n' && unicode.IsControl(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}
