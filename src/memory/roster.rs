//! A list of things that sign in and out: the tensors on a storage, or the live storages.

use smallvec::SmallVec;

/// Counts them all, and lists those that give an address. It keeps none alive.
pub(crate) struct Roster {
    count: usize,
    places: SmallVec<[Place; 1]>,
    first_vacant: Ticket,
    /// How many have ever been listed.
    arrivals: u64,
}

enum Place {
    Taken { address: usize, arrival: u64 },
    Vacant { next: Ticket },
}

/// A place in the list, from 1; or 0 for one that is only counted.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(usize);

impl Roster {
    pub const fn new() -> Roster {
        Roster { count: 0, places: SmallVec::new_const(), first_vacant: Ticket(0), arrivals: 0 }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn enter(&mut self, address: Option<usize>) -> Ticket {
        self.count += 1;
        let Some(address) = address else { return Ticket(0) };
        self.arrivals += 1;
        let (taken, ticket) = (Place::Taken { address, arrival: self.arrivals }, self.first_vacant);
        if ticket.0 == 0 {
            self.places.push(taken);
            return Ticket(self.places.len());
        }
        if let Place::Vacant { next } = std::mem::replace(&mut self.places[ticket.0 - 1], taken) {
            self.first_vacant = next;
        }
        ticket
    }

    #[inline(always)]
    pub fn leave(&mut self, ticket: Ticket) {
        self.count -= 1;
        if ticket.0 > 0 {
            self.places[ticket.0 - 1] =
                Place::Vacant { next: std::mem::replace(&mut self.first_vacant, ticket) };
        }
    }

    /// The listed addresses, oldest first.
    pub fn addresses(&self) -> impl Iterator<Item = usize> + use<> {
        let taken = |place: &Place| match *place {
            Place::Taken { address, arrival } => Some((arrival, address)),
            Place::Vacant { .. } => None,
        };
        let mut listed: Vec<_> = self.places.iter().filter_map(taken).collect();
        listed.sort_unstable();
        listed.into_iter().map(|(_, address)| address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_reused_and_the_order_is_that_of_arrival() {
        let mut roster = Roster::new();
        let tickets = [Some(10), None, Some(20), Some(30)].map(|address| roster.enter(address));
        tickets[..3].iter().for_each(|&ticket| roster.leave(ticket));
        for address in [40, 50] {
            roster.enter(Some(address));
        }
        assert_eq!(roster.addresses().collect::<Vec<_>>(), [30, 40, 50]);
        assert_eq!((roster.count(), roster.places.len()), (3, 3));
    }
}
