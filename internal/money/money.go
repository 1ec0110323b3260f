// Package money is exact amounts, and limits on them.
package money

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
)

const maxDigits = 40

// Amount is a sum in one currency. As text it is "12.50 USD".
type Amount struct {
	Value    decimal.Decimal
	Currency string
}

// New reads a plain decimal number and a currency's three-letter code. It
// takes no separators: 1,000 is a thousand in one country and one in another.
func New(number, currency string) (Amount, error) {
	value, err := decimal.NewFromString(number[:min(len(number), maxDigits)]) // reading takes time with the square of its length
	if err != nil || len(number) > maxDigits || strings.Trim(strings.TrimPrefix(number, "-"), "0123456789.") != "" {
		return Amount{}, fmt.Errorf("%.40q is not a number such as 12.50", number)
	}
	if currency = strings.ToUpper(currency); len(currency) != 3 || strings.Trim(currency, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return Amount{}, fmt.Errorf("%.40q is not a currency's code, such as USD", currency)
	}
	return Amount{Value: value, Currency: currency}, nil
}

// Parse reads "12.50 USD".
func Parse(text string) (Amount, error) {
	words := strings.Fields(text)
	if len(words) != 2 {
		return Amount{}, fmt.Errorf("%.40q is not an amount such as 12.50 USD", text)
	}
	return New(words[0], words[1])
}

// CheckPoint refuses an amount that a person wrote, if its point may be what separates thousands, as in 1.290 EUR.
func (a Amount) CheckPoint() error {
	inThousandths := []string{"BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"} // by ISO 4217
	if a.Value.Exponent() != -3 || a.Value.LessThan(decimal.New(1, 0)) || !a.Value.LessThan(decimal.New(1000, 0)) || slices.Contains(inThousandths, a.Currency) {
		return nil
	}
	return fmt.Errorf("%s could mean %s or %s", a, a.Value, a.Value.Shift(3))
}

func (a Amount) String() string {
	return a.Value.StringFixed(max(-a.Value.Exponent(), 0)) + " " + a.Currency
}

// MarshalText implements encoding.TextMarshaler.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Amount) UnmarshalText(text []byte) (err error) {
	*a, err = Parse(string(text))
	return err
}

// What a limit is counted over. Days and months are those of the owner's calendar.
const (
	PerAction = "action"
	PerDay    = "day"
	PerMonth  = "month"
)

// Limit is the most that may be spent. As text it is "50 USD/day".
type Limit struct {
	Most Amount
	Per  string
}

func (l Limit) String() string { return l.Most.String() + "/" + l.Per }

// MarshalText implements encoding.TextMarshaler.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Limit) UnmarshalText(text []byte) (err error) {
	amount, per, _ := strings.Cut(string(text), "/")
	l.Per = strings.ToLower(strings.TrimSpace(per))
	switch l.Most, err = Parse(amount); {
	case err != nil:
		return err
	case l.Most.Value.IsNegative():
		return errors.New("a limit cannot be negative")
	case !slices.Contains([]string{PerAction, PerDay, PerMonth}, l.Per):
		return errors.New("a limit ends in /action, /day or /month, as in 50 USD/day")
	}
	return nil
}
