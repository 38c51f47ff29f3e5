//go:build e2e

package aws

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// proxy stands in front of moto and behaves as EC2 does where moto does not: it honours client tokens zone by zone,
// fills in part, runs out, fails, pages, shows new instances late and loses replies. It also has prices and reservations.
type proxy struct {
	moto *moto

	mu     sync.Mutex
	faults faults
	tokens map[[2]string]tokenUse
	hidden map[string]bool
	calls  []call
	// reservations are the account's, and reservedBy has the one that each instance runs in.
	reservations []*reservation
	reservedBy   map[string]string
}

type faults struct {
	// stock is how many more instances of a type there are, in all zones together. A type that is missing has no end.
	stock map[string]int
	// zoneStock is the same for one zone, by subnet and for all types together.
	zoneStock map[string]int
	// pricing answers each call of the Pricing API with this error, if it is not "".
	pricing string
	// refuse may answer a request with an error, in place of moto.
	refuse func(form url.Values) *reply
	// beforeReply is called once a launch has happened, and may block. If it returns false, the reply is lost.
	beforeReply func(form url.Values) bool
	// late hides new instances from every call until reveal.
	late bool
	// endAtLaunch has, by instance type, the reason for which each new instance is terminated before any list shows it.
	endAtLaunch map[string]string
}

type tokenUse struct {
	parameters string
	reply      reply
}

type call struct {
	form   url.Values
	status int
	at     time.Time
}

type reply struct {
	status int
	body   string
}

func refusal(status int, code, message string) *reply {
	return &reply{status, fmt.Sprintf(
		"<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors><RequestID>0</RequestID></Response>", code, message)}
}

func soldOut(form url.Values) *reply {
	return refusal(http.StatusInternalServerError, "InsufficientInstanceCapacity", "There is no "+form.Get("InstanceType")+" capacity in this zone")
}

var instanceID = regexp.MustCompile(`<instanceId>([^<]+)<`)

func newProxy(m *moto) *proxy {
	return &proxy{moto: m, tokens: map[[2]string]tokenUse{}, hidden: map[string]bool{}, reservedBy: map[string]string{}}
}

func (p *proxy) set(f faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = f
}

func (p *proxy) hide(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hidden[id] = true
}

func (p *proxy) reveal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults.late = false
	clear(p.hidden)
}

// received returns the calls of one action so far.
func (p *proxy) received(action string) []call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.calls), func(c call) bool { return c.form.Get("Action") != action })
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	if r.Header.Get("X-Amz-Target") == "AWSPriceListService.GetProducts" {
		p.getProducts(w, r)
		return
	}
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	answer := p.answer(r.Header, r.PostForm)
	p.calls = append(p.calls, call{r.PostForm, answer.status, arrived})
	beforeReply := p.faults.beforeReply
	p.mu.Unlock()
	if launched := r.PostForm.Get("Action") == "RunInstances" && answer.status == http.StatusOK; launched && beforeReply != nil && !beforeReply(r.PostForm) {
		panic(http.ErrAbortHandler) // which closes the connection
	}
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body)
}

func (p *proxy) answer(header http.Header, form url.Values) reply {
	if p.faults.refuse != nil {
		if r := p.faults.refuse(form); r != nil {
			return *r
		}
	}
	switch form.Get("Action") {
	case "RunInstances":
		return p.runInstances(header, form)
	case "DescribeInstances":
		return p.describeInstances(header, form)
	case "DescribeSpotPriceHistory":
		return p.spotHistory(form)
	case "DescribeCapacityReservations":
		return p.describeReservations()
	case "DescribeInstanceTypes":
		if known, asked := p.moto.instanceTypes.Load(form.Encode()); asked {
			return known.(reply)
		}
		answer := p.read(header, form, nil)
		if answer.status == http.StatusOK {
			p.moto.instanceTypes.Store(form.Encode(), answer)
		}
		return answer
	case "DescribeInstanceTypeOfferings", "DescribeSubnets", "DescribeImages":
		return p.read(header, form, nil)
	case "TerminateInstances":
		for name := range form {
			if id := form.Get(name); p.hidden[id] {
				return *refusal(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+id+"' does not exist")
			}
		}
	}
	return p.forward(header, form, nil)
}

func (p *proxy) runInstances(header http.Header, form url.Values) reply {
	userData, err := base64.StdEncoding.DecodeString(form.Get("UserData"))
	if err != nil || len(userData) > 16384 || len(form.Get("ClientToken")) > 64 {
		return *refusal(http.StatusBadRequest, "InvalidParameterValue", "The user data or the client token is not valid")
	}
	token := [2]string{form.Get("ClientToken"), form.Get("SubnetId")}
	if use, used := p.tokens[token]; used && token[0] != "" {
		if use.parameters != form.Encode() {
			return *refusal(http.StatusBadRequest, "IdempotentParameterMismatch", "The token was used with other arguments")
		}
		return use.reply
	}
	least, _ := strconv.Atoi(form.Get("MinCount"))
	count, _ := strconv.Atoi(form.Get("MaxCount"))
	for key, stock := range map[string]map[string]int{form.Get("InstanceType"): p.faults.stock, form.Get("SubnetId"): p.faults.zoneStock} {
		if left, limited := stock[key]; limited {
			if count = min(count, left); count < least {
				return *soldOut(form)
			}
			stock[key] -= count
		}
	}
	entered, refused := p.reservationFor(form)
	if refused != nil {
		return *refused
	}
	if form.Has(reservationTarget) {
		if count = min(count, entered.free); count < least {
			return *refusal(http.StatusBadRequest, "ReservationCapacityExceeded", "The reservation has too little room")
		}
	}
	answer := p.forward(header, form, url.Values{"MinCount": {strconv.Itoa(count)}, "MaxCount": {strconv.Itoa(count)}})
	if answer.status == http.StatusOK {
		p.tokens[token] = tokenUse{form.Encode(), answer}
		for _, id := range instanceID.FindAllStringSubmatch(answer.body, -1) {
			p.hidden[id[1]] = p.faults.late
			if entered != nil && entered.free > 0 {
				entered.free, p.reservedBy[id[1]] = entered.free-1, entered.id
			}
			if p.faults.endAtLaunch[form.Get("InstanceType")] != "" {
				p.forward(header, url.Values{"Action": {"TerminateInstances"}, "Version": form["Version"], "InstanceId.1": {id[1]}}, nil)
			}
		}
	}
	return answer
}

// describeInstances gives short pages, without the instances that are hidden.
func (p *proxy) describeInstances(header http.Header, form url.Values) reply {
	var changes url.Values
	if form.Has("MaxResults") {
		changes = url.Values{"MaxResults": {"5"}}
	}
	answer := p.read(header, form, changes)
	for _, reason := range p.faults.endAtLaunch {
		answer.body = strings.ReplaceAll(answer.body, "Client.UserInitiatedShutdown", reason)
	}
	for id, reservation := range p.reservedBy {
		field := "<instanceId>" + id + "</instanceId>"
		answer.body = strings.ReplaceAll(answer.body, field, field+"<capacityReservationId>"+reservation+"</capacityReservationId>")
	}
	var root element
	if answer.status != http.StatusOK || xml.Unmarshal([]byte(answer.body), &root) != nil {
		return answer
	}
	root.drop(p.hidden)
	body, err := xml.Marshal(root)
	if err != nil {
		return *refusal(http.StatusInternalServerError, "InternalError", err.Error())
	}
	return reply{http.StatusOK, string(body)}
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e *element) drop(ids map[string]bool) {
	e.XMLName.Space = ""
	e.Children = slices.DeleteFunc(e.Children, func(item element) bool {
		return slices.ContainsFunc(item.Children, func(field element) bool { return field.XMLName.Local == "instanceId" && ids[field.Text] })
	})
	for i := range e.Children {
		e.Children[i].drop(ids)
	}
}

// read forwards a call that changes nothing. It lets go of the lock, so that prices do not wait for moto.
func (p *proxy) read(header http.Header, form, changes url.Values) reply {
	p.mu.Unlock()
	defer p.mu.Lock()
	return p.forward(header, form, changes)
}

func (p *proxy) forward(header http.Header, form, changes url.Values) reply {
	form = maps.Clone(form)
	maps.Copy(form, changes)
	failed := func(err error) reply { return *refusal(http.StatusServiceUnavailable, "Unavailable", err.Error()) }
	request, err := http.NewRequest(http.MethodPost, p.moto.url, strings.NewReader(form.Encode()))
	if err != nil {
		return failed(err)
	}
	for _, name := range []string{"Authorization", "Content-Type"} { // moto takes the service and the Region from the first
		request.Header.Set(name, header.Get(name))
	}
	response, err := p.moto.Do(request)
	if err != nil {
		return failed(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return failed(err)
	}
	return reply{response.StatusCode, string(body)}
}
