//! SQL functions that need more than `#[pg_extern]` gives: memory from call to call, records,
//! triggers, or the last ten nanoseconds.

use std::borrow::Cow;
use std::marker::PhantomData;

use pgrx::pg_sys::panic::ErrorReport;
use pgrx::pg_sys::{self, Datum};
use pgrx::{FromDatum, PgLogLevel};

use super::tuple::{RowType, Tuple};
use super::{Local, value};

/// Set in `fn_extra` when the first argument is a constant.
const CONSTANT: usize = 1;

/// Exports `$body` as the SQL function `$name`. With `fast`, that is tried first, outside pgrx's
/// guard: it must not panic or call into PostgreSQL, and its error is passed on to `$body`.
macro_rules! sql_function {
    ($name:ident = $body:path) => {
        $crate::pg::call::sql_function!($name = |call, ()| $body(call), fast = |_| Err(()));
    };
    ($name:ident = $body:expr, fast = $fast:expr) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(export_name = concat!("pg_finfo_", stringify!($name)))]
            extern "C" fn info() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C-unwind" fn entry(info: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
                // SAFETY: only the function manager calls this.
                unsafe { $crate::pg::call::enter(info, $fast, $body) }
            }
        };
    };
}
pub(crate) use sql_function;

/// # Safety
/// `info` must come from the function manager, and each SQL function must keep to one `T`.
#[inline(always)]
pub unsafe fn enter<T, Miss, Error: Into<ErrorReport>>(
    info: pg_sys::FunctionCallInfo,
    fast: impl FnOnce(&Call<T>) -> Result<Datum, Miss>,
    body: impl FnOnce(&Call<T>, Miss) -> Result<Option<Datum>, Error>,
) -> Datum {
    #[inline(never)]
    fn guarded<Error: Into<ErrorReport>>(
        info: pg_sys::FunctionCallInfo,
        body: impl FnOnce() -> Result<Option<Datum>, Error>,
    ) -> Datum {
        // SAFETY: the frames between here and PostgreSQL have nothing to drop, and `info` is valid.
        unsafe {
            let result = pg_sys::panic::pgrx_extern_c_guard(|| {
                body().unwrap_or_else(|error| {
                    error.into().report(PgLogLevel::ERROR);
                    None
                })
            });
            (*info).isnull = result.is_none();
            result.unwrap_or(Datum::null())
        }
    }

    match fast(&Call { info, memory: PhantomData }) {
        Ok(datum) => datum,
        Err(miss) => guarded(info, move || body(&Call { info, memory: PhantomData }, miss)),
    }
}

/// One call of a SQL function, whose call site can remember a `T`.
pub struct Call<T = ()> {
    info: pg_sys::FunctionCallInfo,
    memory: PhantomData<T>,
}

impl<T> Call<T> {
    #[inline(always)]
    fn datum(&self, index: usize) -> Option<Datum> {
        // SAFETY: there are `nargs` arguments.
        let arg = unsafe { (*self.info).args.as_slice((*self.info).nargs as usize).get(index)? };
        (!arg.isnull).then_some(arg.value)
    }

    /// An argument, unless it is null or absent.
    #[inline]
    pub fn arg<A: FromDatum>(&self, index: usize) -> Option<A> {
        // SAFETY: the function's declaration vouches for the type.
        unsafe { A::from_datum(self.datum(index)?, false) }
    }

    /// A variable-length argument as it is stored: text is in the database's encoding.
    #[inline]
    pub fn bytes(&self, index: usize) -> Option<&[u8]> {
        // SAFETY: the function's declaration vouches for the type. Arguments outlive the call.
        Some(unsafe { value::bytes(self.datum(index)?) })
    }

    /// The elements of a `text[]` argument. One that is null or absent has none.
    pub fn texts(&self, index: usize) -> impl Iterator<Item = Option<Cow<'_, str>>> {
        // SAFETY: the function's declaration vouches for the type. Arguments outlive the call.
        self.datum(index).into_iter().flat_map(|array| unsafe { value::texts(array) })
    }

    /// An argument that is a row.
    pub fn with_row<R>(&self, index: usize, read: impl FnOnce(&Tuple) -> R) -> Option<R> {
        // SAFETY: the function's declaration vouches for the type.
        Some(unsafe { Tuple::with_datum(self.datum(index)?, read) })
    }

    /// A value of the function's composite result type.
    #[inline]
    pub fn record(&self, fields: &[Option<Datum>]) -> Datum {
        /// The function that last made one, and its result type.
        static LAST: Local<Option<(pg_sys::Oid, RowType)>> = Local::new(None);
        // SAFETY: `flinfo` is valid during the call.
        let function = unsafe { (*(*self.info).flinfo).fn_oid };
        let known = LAST.borrow().filter(|&(last, row_type)| last == function && row_type.is_loaded());
        let (_, row_type) = known.unwrap_or_else(|| {
            // SAFETY: an OID that is no function's is an ERROR.
            let row_type = RowType::of(unsafe { pg_sys::get_func_rettype(function) });
            *LAST.borrow_mut().insert((function, row_type))
        });
        row_type.datum(fields)
    }

    #[inline(always)]
    fn extra(&self) -> *mut std::ffi::c_void {
        // SAFETY: `flinfo` is valid during the call.
        unsafe { (*(*self.info).flinfo).fn_extra }
    }

    /// Remembers `value` at this call site.
    #[inline]
    pub fn remember(&self, value: &'static T) {
        const { assert!(align_of::<T>() > CONSTANT) };
        // SAFETY: `flinfo` is valid, and each node is tested before it is cast. A parameter does
        // not count as constant: PL/pgSQL keeps `fn_extra` while its variables change.
        unsafe {
            let function = &mut *(*self.info).flinfo;
            let constant = pgrx::is_a(function.fn_expr, pg_sys::NodeTag::T_FuncExpr) && {
                let args = (*function.fn_expr.cast::<pg_sys::FuncExpr>()).args;
                !args.is_null() && pgrx::is_a((*(*args).elements).ptr_value.cast(), pg_sys::NodeTag::T_Const)
            };
            function.fn_extra = std::ptr::from_ref(value).cast_mut().map_addr(|at| at | usize::from(constant)).cast();
        }
    }

    /// What this call site remembers, if its first argument, of type `text`, still `suits` that.
    #[inline(always)]
    pub fn recall(&self, suits: impl FnOnce(&T, &[u8]) -> bool) -> Option<&'static T> {
        let extra = self.extra();
        // SAFETY: only `remember` sets `fn_extra` in a function that calls this.
        let value = unsafe { extra.map_addr(|at| at & !CONSTANT).cast::<T>().as_ref() }?;
        // SAFETY: the function's declaration vouches for the type.
        (extra.addr() & CONSTANT != 0 || suits(value, unsafe { value::inline_bytes(self.datum(0)?) }?)).then_some(value)
    }
}

/// The memory of a set-returning function: a `T`, and how many rows are left.
pub struct Series<T>(PhantomData<T>);

impl<T> Call<Series<T>> {
    pub fn begin(&self, value: &'static T, rows: u64) {
        // SAFETY: PostgreSQL checks that the caller accepts a set, and returns a new context.
        let context = unsafe { &mut *pg_sys::init_MultiFuncCall(self.info) };
        (context.user_fctx, context.max_calls) = (std::ptr::from_ref(value).cast_mut().cast(), rows);
    }

    /// The value and the rows left, once the series has begun.
    #[inline(always)]
    pub fn progress(&self) -> Option<(&'static T, u64)> {
        // SAFETY: only `begin` sets `fn_extra` in such a function.
        unsafe {
            let context = self.extra().cast::<pg_sys::FuncCallContext>().as_ref()?;
            Some((&*context.user_fctx.cast::<T>(), context.max_calls - context.call_cntr))
        }
    }

    /// Counts `row` as returned.
    #[inline(always)]
    pub fn emit(&self, row: Datum) -> Datum {
        // SAFETY: `begin` made the context, having checked `resultinfo`.
        unsafe {
            if let Some(context) = self.extra().cast::<pg_sys::FuncCallContext>().as_mut() {
                context.call_cntr += 1;
                (*(*self.info).resultinfo.cast::<pg_sys::ReturnSetInfo>()).isDone =
                    pg_sys::ExprDoneCond::ExprMultipleResult;
            }
        }
        row
    }

    pub fn end(&self) {
        // SAFETY: as in `emit`.
        unsafe {
            if let Some(context) = self.extra().cast::<pg_sys::FuncCallContext>().as_mut() {
                pg_sys::end_MultiFuncCall(self.info, context);
                (*(*self.info).resultinfo.cast::<pg_sys::ReturnSetInfo>()).isDone = pg_sys::ExprDoneCond::ExprEndResult;
            }
        }
    }
}

/// What a trigger was fired for.
pub struct Fired<'a> {
    pub table: pg_sys::Oid,
    pub old: Option<Tuple<'a>>,
    pub new: Option<Tuple<'a>>,
}

impl Call {
    /// The change, if this is a trigger's call. A statement trigger has neither row.
    pub fn fired(&self) -> Option<Fired<'_>> {
        // SAFETY: the context is tested before it is cast, and its tuples outlive the call.
        unsafe {
            let context = (*self.info).context;
            let data =
                pgrx::is_a(context, pg_sys::NodeTag::T_TriggerData).then(|| &*context.cast::<pg_sys::TriggerData>())?;
            let row =
                |tuple: pg_sys::HeapTuple| tuple.as_ref().map(|tuple| Tuple::new(tuple, (*data.tg_relation).rd_att));
            let (old, new) = match data.tg_event & pg_sys::TRIGGER_EVENT_OPMASK {
                pg_sys::TRIGGER_EVENT_INSERT => (None, row(data.tg_trigtuple)),
                pg_sys::TRIGGER_EVENT_UPDATE => (row(data.tg_trigtuple), row(data.tg_newtuple)),
                _ => (row(data.tg_trigtuple), None),
            };
            Some(Fired { table: (*data.tg_relation).rd_id, old, new })
        }
    }
}
