use snafu::Snafu;

/// Why a producer's write, or its request about a transaction, is refused.
#[derive(Debug, Clone, PartialEq, Eq, Snafu)]
pub enum Refusal {
    #[snafu(display("the topic has been deleted"))]
    TopicDeleted,
    #[snafu(display("the producer has been replaced by one with a newer epoch"))]
    StaleEpoch,
    #[snafu(display("the batch starts at sequence {got}, but {expected} was expected"))]
    OutOfOrder { expected: i32, got: i32 },
    #[snafu(display("the producer id does not belong to that transactional id"))]
    WrongProducerId,
    #[snafu(display("the write is not part of the producer's open transaction"))]
    NotInTransaction,
    #[snafu(display("the state of the producer's transaction does not allow that"))]
    WrongState,
    #[snafu(display("the producer's last transaction is still ending; try again"))]
    StillEnding,
    #[snafu(display("the partition has {limit} open transactions; try again"))]
    TooManyTransactions { limit: usize },
}
