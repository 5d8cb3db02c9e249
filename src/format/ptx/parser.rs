//! Cuts PTX into the items that it declares for the whole module, skipping the bodies.

use super::lexer::{Kind, Lexer, Token};
use super::names::split_number;
use super::{Form, Header, Item, ItemKind, Linkage, Listing};
use crate::base::target::Sm;
use crate::format::{Malformed, Parsed};
use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;
use std::sync::LazyLock;

/// What may follow a function's parameters, and concerns that function alone.
const FUNCTION_DIRECTIVES: [&[u8]; 12] = [
    b".abi_preserve",
    b".abi_preserve_control",
    b".blocksareclusters",
    b".explicitcluster",
    b".maxclusterrank",
    b".maxnctapersm",
    b".maxnreg",
    b".maxntid",
    b".minnctapersm",
    b".noreturn",
    b".reqnctapercluster",
    b".reqntid",
];

/// What starts an item. ptxas lets a prototype that one of these follows go without a semicolon.
const ITEM_DIRECTIVES: [&[u8]; 12] = [
    b".alias",
    b".common",
    b".const",
    b".entry",
    b".extern",
    b".file",
    b".func",
    b".global",
    b".section",
    b".shared",
    b".visible",
    b".weak",
];

/// What a function's body can declare for the whole module. ptxas refuses other linkage there.
static NESTED_KEYWORDS: LazyLock<[Finder; 2]> =
    LazyLock::new(|| [Finder::new(".func"), Finder::new(".alias")]);

fn error_at(lexer: &Lexer, offset: usize, problem: &str) -> Malformed {
    let line = 1 + memchr::memchr_iter(b'\n', &lexer.text[..offset]).count();
    Malformed(format!("PTX line {line}: {problem}"))
}

pub fn header<'a>(lexer: &mut Lexer<'a>) -> Parsed<Header<'a>> {
    let start = lexer.peek().map_or(0, |token| token.start);
    let (mut version, mut target) = (None, None);
    while let Some(directive) = lexer
        .peek()
        .filter(|token| matches!(token.text, b".version" | b".target" | b".address_size"))
    {
        lexer.position = directive.end();
        while let Some(value) = lexer.token() {
            let value = String::from_utf8_lossy(value.text);
            match directive.text {
                b".version" => version = value.replace('.', "").parse().ok(),
                _ => target = target.or(Sm::parse(&value)),
            }
            if lexer.accept(Kind::Punctuation(b',')).is_none() {
                break;
            }
        }
    }
    match (version, target) {
        (Some(version), Some(target)) => Ok(Header {
            text: &lexer.text[start..lexer.position],
            version,
            target,
        }),
        _ => Err(error_at(lexer, start, "expected .version and .target")),
    }
}

pub fn module(text: &[u8]) -> Parsed<Listing<'_>> {
    let mut parser = Parser {
        lexer: Lexer::new(text),
        items: Vec::new(),
        ranges: HashMap::default(),
    };
    let header = header(&mut parser.lexer)?;
    while let Some(first) = parser.lexer.token() {
        // `@@DWARF` lines are the older form of debug information.
        if !matches!(first.kind, Kind::Directive | Kind::Punctuation(b'@' | b';')) {
            return Err(error_at(&parser.lexer, first.start, "expected a directive"));
        }
        let Some(item) = parser.item(first) else {
            let problem = "this declaration is cut short or damaged";
            return Err(error_at(&parser.lexer, first.start, problem));
        };
        parser.items.push(item);
        if matches!(item.kind, ItemKind::Function | ItemKind::Kernel) {
            parser.add_nested_items(item.body());
        }
    }
    parser.add_used_range_members();
    Ok(Listing {
        header,
        items: parser.items,
    })
}

/// The name in a variable's declaration, with the `N` of `name<N>`.
type Declarator<'a> = (&'a [u8], Option<u64>);

struct Parser<'a> {
    lexer: Lexer<'a>,
    items: Vec<Item<'a>>,
    /// Each declaration of the form `name<N>`, with its `N`.
    ranges: HashMap<&'a [u8], (Item<'a>, u64)>,
}

impl<'a> Parser<'a> {
    fn item(&mut self, first: Token<'a>) -> Option<Item<'a>> {
        let linkage = match first.text {
            b".visible" => Linkage::Visible,
            b".weak" => Linkage::Weak,
            b".common" => Linkage::Common,
            b".extern" => Linkage::Extern,
            _ => Linkage::Local,
        };
        let keyword = match linkage {
            Linkage::Local => first,
            _ => self.lexer.token()?,
        };
        let mut item = Item {
            kind: ItemKind::Unknown,
            name: b"",
            linkage,
            defined: true,
            form: Form::Plain,
            prefix: &self.lexer.text[first.start..keyword.start],
            text: b"",
            declarator_length: 0,
        };
        let mut declarators = Vec::new();
        let declarator_end = match keyword.text {
            b".func" | b".entry" => self.function(keyword, &mut item)?,
            b".global" | b".const" | b".shared" | b".tex" | b".align" | b".attribute" => {
                self.variable(keyword, &mut item, &mut declarators)?
            }
            b".alias" => self.alias(&mut item)?,
            b".section" => self.section(&mut item)?,
            b".file" => self.file(&mut item),
            b".pragma" => self.pragma(&mut item)?,
            b";" => keyword.start,
            _ => {
                self.lexer.skip_line();
                keyword.start
            }
        };
        item.text = &self.lexer.text[keyword.start..self.lexer.position];
        item.declarator_length = declarator_end - keyword.start;
        match declarators[..] {
            [] => {}
            [(name, None)] => item.name = name,
            _ => return Some(self.add_variables(item, &declarators)),
        }
        Some(item)
    }

    /// Adds an item for each name of a declaration that has several, and returns one that holds
    /// the initialisers.
    fn add_variables(&mut self, whole: Item<'a>, declarators: &[Declarator<'a>]) -> Item<'a> {
        for &(name, count) in declarators {
            let item = Item {
                name,
                form: Form::Unusual,
                declarator_length: whole.text.len(),
                ..whole
            };
            match count {
                Some(count) => drop(self.ranges.insert(name, (item, count))),
                None => self.items.push(item),
            }
        }
        Item {
            kind: ItemKind::Unknown,
            ..whole
        }
    }

    /// `v<3>` declares `v0` to `v2`, and ptxas makes a variable of each that is used.
    fn add_used_range_members(&mut self) {
        if self.ranges.is_empty() {
            return;
        }
        let mut seen = HashSet::default();
        for token in Lexer::new(self.lexer.text) {
            if token.kind == Kind::Name
                && let Some((stem, number)) = split_number(token.text)
                && let Some(&(range, count)) = self.ranges.get(stem)
                && number < count
                && seen.insert(token.text)
            {
                self.items.push(Item {
                    name: token.text,
                    ..range
                });
            }
        }
    }

    fn add_nested_items(&mut self, body: &'a [u8]) {
        let is_in_body = |keyword: &Finder| keyword.find(body).is_some();
        if !NESTED_KEYWORDS.iter().any(is_in_body) {
            return;
        }
        let outer = std::mem::replace(&mut self.lexer, Lexer::new(body));
        let mut previous = Kind::Comment;
        while let Some(token) = self.lexer.token() {
            // `fence.proxy.alias` is an instruction.
            let starts_item = match token.text {
                b".extern" | b".visible" | b".weak" | b".func" => true,
                b".alias" => previous != Kind::Directive,
                _ => false,
            };
            previous = token.kind;
            if starts_item && let Some(item) = self.item(token) {
                previous = Kind::Punctuation(b';');
                self.items.push(Item {
                    form: Form::Nested,
                    ..item
                });
            }
        }
        self.lexer = outer;
    }

    /// The next token outside parentheses.
    fn outer_token(&mut self) -> Option<Token<'a>> {
        let mut depth = 0_usize;
        loop {
            let token = self.lexer.token()?;
            match token.kind {
                Kind::Punctuation(b'(') => depth += 1,
                Kind::Punctuation(b')') => depth = depth.checked_sub(1)?,
                _ if depth == 0 => return Some(token),
                _ => {}
            }
        }
    }

    // Each of the following reads the rest of an item, and returns where its declarator ends.

    fn function(&mut self, keyword: Token, item: &mut Item<'a>) -> Option<usize> {
        item.kind = match keyword.text {
            b".entry" => ItemKind::Kernel,
            _ => ItemKind::Function,
        };
        loop {
            let token = self.outer_token()?;
            match token.kind {
                Kind::Name if item.name.is_empty() => item.name = token.text,
                Kind::Punctuation(b';' | b'{') if item.name.is_empty() => return None,
                Kind::Punctuation(b'{') => {
                    self.lexer.skip_block()?;
                    return Some(token.start);
                }
                Kind::Punctuation(b';') => {
                    item.defined = false;
                    return Some(token.start);
                }
                Kind::Directive if token.text == b".pragma" => {
                    self.lexer.skip_statement()?;
                    if item.kind != ItemKind::Kernel {
                        item.form = Form::Unusual;
                    }
                }
                Kind::Directive if ITEM_DIRECTIVES.contains(&token.text) => {
                    if item.name.is_empty() {
                        return None;
                    }
                    item.defined = false;
                    item.form = Form::Unusual;
                    self.lexer.position = token.start;
                    return Some(token.start);
                }
                Kind::Directive if !FUNCTION_DIRECTIVES.contains(&token.text) => {
                    item.form = Form::Unusual;
                }
                _ => {}
            }
        }
    }

    fn variable(
        &mut self,
        keyword: Token,
        item: &mut Item<'a>,
        declarators: &mut Vec<Declarator<'a>>,
    ) -> Option<usize> {
        item.kind = ItemKind::Variable;
        item.defined = item.linkage != Linkage::Extern;
        self.lexer.position = keyword.start;
        let mut initialiser_start = None;
        let mut expects_name = true;
        loop {
            let token = self.lexer.token()?;
            match token.kind {
                Kind::Directive => match token.text {
                    b".shared" => item.kind = ItemKind::SharedVariable,
                    b".tex" | b".texref" | b".samplerref" | b".surfref" => {
                        item.kind = ItemKind::Handle;
                        item.form = Form::Unusual;
                    }
                    b".unified" => {
                        item.form = Form::Unusual;
                        self.lexer.skip_past(b')', b')')?;
                    }
                    _ => {}
                },
                Kind::Name if expects_name => {
                    expects_name = false;
                    declarators.push((token.text, self.lexer.range_count()));
                }
                Kind::Punctuation(b',') => expects_name = true,
                Kind::Punctuation(b'=') => drop(initialiser_start.get_or_insert(token.start)),
                Kind::Punctuation(b'{') => self.lexer.skip_block()?,
                Kind::Punctuation(b';') if declarators.is_empty() => return None,
                Kind::Punctuation(b';') => return Some(initialiser_start.unwrap_or(token.start)),
                _ => {}
            }
        }
    }

    fn alias(&mut self, item: &mut Item<'a>) -> Option<usize> {
        let name = self.lexer.accept(Kind::Name)?;
        item.kind = ItemKind::Alias;
        item.name = name.text;
        self.lexer.skip_statement()?;
        Some(name.end())
    }

    fn section(&mut self, item: &mut Item<'a>) -> Option<usize> {
        item.kind = ItemKind::Section;
        item.name = self.lexer.token()?.text;
        self.lexer.skip_past(b'{', b'{')?;
        let brace = self.lexer.position - 1;
        self.lexer.skip_block()?;
        Some(brace)
    }

    fn file(&mut self, item: &mut Item<'a>) -> usize {
        item.kind = ItemKind::Setting;
        while let Some(token) = self.lexer.peek()
            && token.kind != Kind::Directive
        {
            self.lexer.position = token.end();
        }
        self.lexer.position
    }

    fn pragma(&mut self, item: &mut Item<'a>) -> Option<usize> {
        item.kind = ItemKind::Setting;
        // The ISA says of this one alone that its place in the module does not matter.
        let is_nounroll = self.lexer.token()?.text == br#""nounroll""#;
        if !is_nounroll || self.lexer.peek()?.kind != Kind::Punctuation(b';') {
            item.form = Form::Unusual;
        }
        self.lexer.skip_statement()?;
        Some(self.lexer.position)
    }
}
