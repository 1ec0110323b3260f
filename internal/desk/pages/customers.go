package pages

import (
	"strings"

	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/plain"
)

type customerList struct {
	People     []store.Person
	From, Next string
	// Name and Password are those of an account that has just been given one.
	Name, Password, SignIn string
}

func (p *Pages) customers(v *visit) error {
	return p.showCustomers(v, customerList{From: strings.ToValidUTF8(plain.Line(v.FormValue("from")), "")})
}

func (p *Pages) showCustomers(v *visit, l customerList) (err error) {
	if l.People, err = p.Store.People(v.Context(), store.Customer, store.Name(l.From), store.PageSize+1); err != nil {
		return err
	}
	if len(l.People) > store.PageSize {
		l.People, l.Next = l.People[:store.PageSize], l.People[store.PageSize].Name
	}
	return p.show(v, "customers", "Customers", l)
}

// changeCustomer is the only way to get an account. Were there a form to sign
// up, anyone could claim the address in someone else's orders.
func (p *Pages) changeCustomer(v *visit) error {
	ctx, deed := v.Context(), store.Change(v.PathValue("deed"))
	l := customerList{Name: store.Name(v.PostFormValue("name")), Password: store.NewPassword(), SignIn: p.Origin + home(store.Customer)}
	err := p.Store.ChangePerson(ctx, deed, store.Customer, l.Name, l.Password)
	if err == nil && deed != store.Add {
		err = p.Company.Disconnect(ctx, l.Name, "")
	}
	if err != nil {
		return err
	}
	if p.did(v, "account."+string(deed), "customer:"+l.Name); deed == store.Remove {
		return v.goTo("/staff/customers")
	}
	return p.showCustomers(v, l)
}
