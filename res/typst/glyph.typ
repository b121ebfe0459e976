// One character, to find out whether any font has it.

#import "theme.typ": chinese

#set page(width: auto, height: auto, margin: 4pt)
#text(font: chinese, size: 14pt, sys.inputs.document)
