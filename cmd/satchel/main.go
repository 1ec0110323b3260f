// Command satchel is a personal agent that its owner owns.
package main

import (
	"os"

	"github.com/satchel/satchel/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
