// Reads an EBCDIC cash letter with moov-io/imagecashletter, and prints its item count and total.
package main

import (
	"fmt"
	"log"
	"os"

	icl "github.com/moov-io/imagecashletter"
)

func main() {
	stream, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	file, err := icl.NewReader(
		stream,
		icl.ReadVariableLineLengthOption(),
		icl.ReadEbcdicEncodingOption(),
		icl.BufferSizeOption(1<<20),
	).Read()
	if err != nil {
		log.Fatal(err)
	}
	if err := file.Validate(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Control.TotalItemCount, file.Control.FileTotalAmount)
}
