package dwarfinfo

import "github.com/perfunwind/perfunwind/internal/base/cursor"

// An encoding is what the sizes of attribute values depend on.
type encoding struct {
	version    uint16
	addrSize   uint8
	offsetSize uint8
}

// A value is an attribute's number and the form that says what it means.
// For an inline string, the number is its position.
type value struct {
	n    uint64
	form uint16
}

// longLength stands in the place of a length that follows in 64 bits.
const longLength = 0xffffffff

// readLength reads an initial length, which also tells 32-bit from 64-bit DWARF.
func readLength(c *cursor.Cursor) (length uint64, offsetSize uint8) {
	if length = uint64(c.U32()); length == longLength {
		return c.U64(), 8
	}
	return length, 4
}

const variableSize = -1

// size returns the size of every value of a form, or variableSize.
func (e encoding) size(form uint16) int {
	switch form {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return int(e.addrSize)
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return int(e.offsetSize)
	case formRefAddr:
		if e.version == 2 {
			return int(e.addrSize)
		}
		return int(e.offsetSize)
	}
	return variableSize
}

// read reads a value of any form. Blocks are passed over.
func (e encoding) read(c *cursor.Cursor, form uint16) value {
	for form == formIndirect {
		form = uint16(c.ULEB())
	}
	v := value{form: form}
	switch form {
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = c.ULEB()
	case formSdata:
		v.n = uint64(c.SLEB())
	case formString:
		v.n = uint64(c.Pos())
		c.CString()
	case formBlock, formExprloc:
		c.Skip(c.ULEB())
	case formBlock1:
		c.Skip(uint64(c.U8()))
	case formBlock2:
		c.Skip(uint64(c.U16()))
	case formBlock4:
		c.Skip(uint64(c.U32()))
	case formData16:
		c.Skip(16)
	case formFlagPresent:
	default:
		v.n = c.Uint(e.size(form)) // fails on an unknown form
	}
	return v
}

func (v value) isAddressIndex() bool {
	return v.form == formAddrx || v.form == formGNUAddrIndex || formAddrx1 <= v.form && v.form <= formAddrx4
}

func (v value) isUnitReference() bool { return formRef1 <= v.form && v.form <= formRefUdata }
