package store

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zlib" // which packs a record in half the time of the standard one
)

// recordDictionary is what most records have in common. A record is some 1.5 KB, nearly all of it these names, and would
// outweigh the messages of a short turn. Stored records cannot be read without it, so it never changes.
const recordDictionary = `"caller":"","parent":"","role":"subagent","turn":"","wire":"responses","wire":"anthropic",` +
	`"path":"repaired","path":"rescued","path":"text","stop":"end","error":"","left_out":["","notes":["","effects":["",` +
	`"repair":{"source":"","calls":[{"name":"","arguments":"{\"","ruled_out":[{"model":"","kind":"","reason":""}],` +
	`"fault":{"kind":"","message":"","why":"rescue","why":"it ranks first","result":"placed","effort":"",` +
	`{"request":"","time":"20","run":"run_","role":"main","wire":"chat","requested":"","route":"*","model":"",` +
	`"path":"native","stop":"calls","status":200,"input_tokens":,"cache_read_tokens":null,"output_tokens":,"cost_usd":0.0,` +
	`"switches":0,"recoveries":0,"first_token_ms":,"duration_ms":,"decision":{"state":{"version":,"route":"*","home":"",` +
	`"switches":0,"recoveries":0,"rescues":0,"requests":,"tools":true,"last":{"prefix":"","at":1,"effort":0,` +
	`"estimated":,"reported":}},"route":"*","rank":"order","side":false,"home":"","trial":false,"why":"it is the home",` +
	`"horizon":,"ranked":[{"model":"","total":0,"resting":false,"tokens":,"cached_tokens":0,"request_usd":0,"run_usd":0,` +
	`"price_unknown":false,"p95_s":0,"prefill_s":0,"queue_s":0,"in_flight":0,"load":0,"good_rate":1}],"attempts":[{` +
	`"model":"","why":"first","max_tokens":0,"usage":{"input_tokens":,"cache_read_tokens":0,"cache_write_tokens":0,` +
	`"cache_write_1h_tokens":0,"cache_known":false,"output_tokens":,"reasoning_tokens":0},"cost_usd":0,` +
	`"cost_unknown":false,"first_token_ms":,"elapsed_ms":}],"result":"stayed","cost_usd":0,"cost_unknown":false}}`

// A packer compresses records, one at a time.
type packer struct {
	zlib *zlib.Writer // of nearly 1 MB, so it is made only when it is needed
	out  bytes.Buffer
}

func (p *packer) pack(record []byte) []byte {
	if p.zlib == nil {
		const level = 3 // higher ones save next to nothing
		p.zlib, _ = zlib.NewWriterLevelDict(nil, level, []byte(recordDictionary))
	}
	p.out.Reset()
	p.zlib.Reset(&p.out)
	_, _ = p.zlib.Write(record) // a buffer takes all
	_ = p.zlib.Close()
	return bytes.Clone(p.out.Bytes())
}

// An unpacker reads packed records, one at a time.
type unpacker struct{ zlib io.Reader }

func (u *unpacker) unpack(body []byte) (record []byte, err error) {
	if used, ok := u.zlib.(zlib.Resetter); ok {
		err = used.Reset(bytes.NewReader(body), []byte(recordDictionary))
	} else {
		u.zlib, err = zlib.NewReaderDict(bytes.NewReader(body), []byte(recordDictionary))
	}
	if err == nil {
		record, err = io.ReadAll(u.zlib)
	}
	if err != nil {
		return nil, plainError("a stored record cannot be read: " + err.Error())
	}
	return record, nil
}

// request reads a row of requests.
func (u *unpacker) request(body []byte) (*Request, error) {
	record, err := u.unpack(body)
	if err != nil {
		return nil, err
	}
	request := new(Request)
	return request, request.UnmarshalJSON(record)
}
