//! The tensors that are on a storage.

use smallvec::SmallVec;

/// Counts them all, and lists those that are given an address. One brief lock covers both, so listing a tensor for
/// the diagnostics takes no more atomic operations than counting it does.
#[derive(Default)]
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

/// A tensor's place in the list, from 1. The default is that of a tensor that is only counted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ticket(usize);

impl Roster {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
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

    #[inline]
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
        let mut roster = Roster::default();
        let tickets = [Some(10), None, Some(20), Some(30)].map(|address| roster.enter(address));
        tickets[..3].iter().for_each(|&ticket| roster.leave(ticket));
        for address in [40, 50] {
            roster.enter(Some(address));
        }
        assert_eq!(roster.addresses().collect::<Vec<_>>(), [30, 40, 50]);
        assert_eq!((roster.count(), roster.places.len()), (3, 3));
    }
}
