use datafusion::error::DataFusionError;
use snafu::Snafu;
use wings_metadata::ErrorKind;

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(display("the predicate is invalid: {}", source.find_root().message()), context(false))]
    Plan { source: DataFusionError },
    #[snafu(display("the predicate has type {found}, and must be true or false"))]
    NotBoolean { found: String },
    #[snafu(display("the predicate uses {what}, but it must give the same answer for a record every time"))]
    NotDeterministic { what: String },
    #[snafu(display("the predicate uses {name}(), which can make values of any size"))]
    Unbounded { name: String },
    #[snafu(display(
        "the predicate is nested more than {limit} deep; use IN (...) for a long list of values"
    ))]
    TooDeep { limit: usize },
    #[snafu(display("the predicate nests ANY or ALL more than {limit} deep"))]
    NestedQuantifiers { limit: usize },
    #[snafu(display(
        "the predicate has more than {limit} terms once BETWEEN, IN, CASE, COALESCE and the like are written out"
    ))]
    TooLarge { limit: usize },
    #[snafu(display("the predicate can make a value more than {limit} times the size of a column"))]
    TooMuchGrowth { limit: usize },
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::Validation
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
