package lint

import (
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/words"
)

// A concept is a word with all that it may mean.
type concept struct {
	term   string
	senses string // a rune for each line of looseSynonyms that has the word
}

func (c concept) like(other concept) bool {
	return c.term == other.term && c.term != "" || c.senses != "" && strings.ContainsAny(c.senses, other.senses)
}

func (c concept) among(others []concept) bool {
	for _, other := range others {
		if c.like(other) {
			return true
		}
	}
	return false
}

// A vocabulary remembers the concepts of the words that it has seen.
type vocabulary map[string]concept

func (v vocabulary) conceptOf(word string) concept {
	c, ok := v[word]
	if !ok {
		term := termOf(word)
		c = concept{term, senses()[words.Stem(word)] + senses()["="+term]}
		v[word] = c
	}
	return c
}

func (v vocabulary) termOf(word string) string { return v.conceptOf(word).term }

// senses are by stem and, after "=", by term.
var senses = sync.OnceValue(func() map[string]string {
	all := map[string]string{}
	sense := rune(0)
	for line := range strings.Lines(looseVerbs + "\n" + looseNouns) {
		sense++
		for i, word := range strings.Fields(line) {
			key := words.Stem(word)
			if i == 0 {
				key = "=" + termOf(word)
			}
			all[key] += string(sense)
		}
	}
	return all
})

// actionWords are the verbs that can be told from nouns in a name without help.
var actionWords = words.Set(looseVerbs)

// The words of a line can stand for each other in a tool's summary. They are too loose
// for search, which takes each word alone. A word may be on several lines, and the
// first of a line brings the synonyms that search knows for it.
const looseVerbs = `get load pull grab return provide display download access
get track inspect monitor
search locate seek discover browse scan dig explore
list ls browse
create generate build produce compose draft
create register signup onboard
create file submit raise report log
create write
book schedule arrange plan
update set alter adjust amend revise
delete discard trash wipe clear
stop cancel abort end void revoke
send text deliver dispatch transmit
notify alert ping warn inform announce
run trigger start
calculate evaluate solve estimate work
convert exchange translate
restart reboot reload bounce
close resolve finish complete
refund reimburse repay
ban block suspend
enable activate
disable deactivate
approve accept authorize
reject decline deny refuse
transfer move wire
pay settle
buy order checkout
deploy release ship
summarize summarise condense shorten abridge
analyze analyse examine assess review inspect
extract parse scrape
merge combine join concatenate
compare diff
assign allocate delegate
tag label
reply respond answer
subscribe follow watch
login authenticate signin
upload attach
sort rank
compress zip
resize scale
classify categorize categorise
recommend suggest
predict forecast
capture snap record`

const looseNouns = `user member person people account
customer buyer shopper patron
employee staff worker personnel colleague
manager supervisor boss
vendor supplier seller merchant
organization company business firm
team group
contact person
lead prospect
deal opportunity
order purchase
invoice bill
payment charge transaction
money funds currency cash amount
balance funds
price rate quote fee fare
discount coupon voucher promo
product item goods merchandise sku
inventory stock availability
stock share equity ticker
cart basket
package parcel shipment delivery
subscription plan membership
booking reservation
meeting appointment event
calendar agenda schedule
task todo chore
issue problem case incident defect complaint
solution fix resolution remedy workaround
error failure exception fault
note comment remark memo
review feedback rating
message sms text
notification alert
channel room
conversation chat thread
article story
news headline
file document
url page
website page
content text body
log output
statistics metric measurement
server machine host instance vm node
application service program
shell bash terminal cli
command script
code source snippet
function method
table dataset
row record
column field
location place city position spot
address location
coordinates latitude longitude
route directions itinerary
trip journey travel
hotel accommodation lodging
restaurant eatery diner
weather forecast
time clock date now
math mathematical arithmetic
expression formula equation
definition meaning
word term
summary overview digest synopsis
image screenshot
video clip
audio sound recording
phone telephone mobile
password passphrase
permission access privilege right
status state progress
id identifier
name title
category type kind
count number quantity total
job vacancy opening position
candidate applicant
doctor physician
medicine medication drug
vacation leave holiday pto
salary pay wage
contract agreement
recipe dish meal
lamp light`
