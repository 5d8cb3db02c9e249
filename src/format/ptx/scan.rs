//! Finds where an item names the functions and variables of its module.
//!
//! It reads statements and scopes, since `abs` may be an opcode or a function, and a register,
//! label or parameter hides a module's name from its declaration to the end of its block.

use super::lexer::{Kind, Lexer, Token};
use super::names::{EntityId, Names, split_number};
use super::{Item, ItemKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// As the target of a direct call.
    Call,
    /// As an operand, or in an initialiser.
    Address,
    /// In a `.calltargets` list or debug information, which make no code and no relocation.
    Annotation,
}

/// Each slice is part of the item's text, and they come in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The item's name, where it is declared.
    OwnName(&'a [u8]),
    Reference(&'a [u8], EntityId, Usage),
    /// A name that is not the module's: a label, a parameter, a register or a local variable.
    LocalName(&'a [u8]),
    /// The `name` of `name<N>`, which spells only the start of the names that it stands for.
    Range(&'a [u8]),
    /// An instruction, without its modifiers. Its operands follow.
    Opcode(&'a [u8]),
    Comment(&'a [u8]),
    IndirectCall,
    /// The function declares shared, global or constant memory.
    Storage,
    /// Something that may tie the item to the rest of its module in ways not known here.
    Unknown,
}

pub fn scan<'a>(item: &Item<'a>, names: &Names, visit: impl FnMut(Event<'a>)) {
    let mut scanner = Scanner {
        lexer: Lexer::new(item.text),
        names,
        visit,
        hidden: Vec::new(),
        blocks: Vec::new(),
    };
    match item.kind {
        ItemKind::Function | ItemKind::Kernel => scanner.function(item),
        ItemKind::Section => scanner.data(item, Usage::Annotation),
        _ => scanner.data(item, Usage::Address),
    }
}

/// A local declaration that hides names of the module.
enum Hidden<'a> {
    Name(EntityId),
    Range { stem: &'a [u8], count: u64 },
}

struct Scanner<'a, 'n, Visit> {
    lexer: Lexer<'a>,
    names: &'n Names<'n>,
    visit: Visit,
    hidden: Vec<Hidden<'a>>,
    /// For each open block, how many of `hidden` were declared before it.
    blocks: Vec<usize>,
}

impl<'a, Visit: FnMut(Event<'a>)> Scanner<'a, '_, Visit> {
    fn token(&mut self) -> Option<Token<'a>> {
        loop {
            let token = self.lexer.next()?;
            match token.kind {
                Kind::Comment => (self.visit)(Event::Comment(token.text)),
                Kind::Preprocessor => (self.visit)(Event::Unknown),
                _ => return Some(token),
            }
        }
    }

    /// The next token of a statement, or none once its semicolon is taken.
    fn statement_token(&mut self) -> Option<Token<'a>> {
        self.token()
            .filter(|token| token.kind != Kind::Punctuation(b';'))
    }

    fn next_is(&self, kind: Kind) -> bool {
        self.lexer.peek().is_some_and(|token| token.kind == kind)
    }

    fn accept(&mut self, kind: Kind) -> bool {
        self.next_is(kind) && self.token().is_some()
    }

    fn resolve(&self, name: &[u8]) -> Option<EntityId> {
        let id = self.names.get(name)?;
        let hides = |hidden: &Hidden| match *hidden {
            Hidden::Name(other) => other == id,
            Hidden::Range { stem, count } => {
                split_number(name).is_some_and(|(start, number)| start == stem && number < count)
            }
        };
        if self.hidden.iter().any(hides) {
            return None;
        }
        Some(id)
    }

    /// Returns whether the name is the module's.
    fn refer(&mut self, name: &'a [u8], usage: Usage) -> bool {
        let id = self.resolve(name);
        (self.visit)(match id {
            Some(id) => Event::Reference(name, id, usage),
            None => Event::LocalName(name),
        });
        id.is_some()
    }

    fn declare(&mut self, name: &'a [u8]) {
        if let Some(count) = self.lexer.range_count() {
            self.hidden.push(Hidden::Range { stem: name, count });
            (self.visit)(Event::Range(name));
        } else {
            self.hidden.extend(self.names.get(name).map(Hidden::Name));
            (self.visit)(Event::LocalName(name));
        }
    }

    /// An item without code, where any name after the declarator is a reference.
    fn data(&mut self, item: &Item<'a>, usage: Usage) {
        // Tables of plain numbers can be huge.
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"={}, ;-".contains(byte);
        if item.body().iter().all(is_numeric) {
            self.lexer.text = item.declarator();
        }
        while let Some(token) = self.token() {
            let is_in_body = token.start >= item.declarator_length;
            if std::ptr::eq(token.text, item.name) {
                (self.visit)(Event::OwnName(token.text));
            } else if token.kind == Kind::Name && is_in_body && !self.is_generic_operator(token) {
                self.refer(token.text, usage);
            }
        }
    }

    fn is_generic_operator(&self, token: Token) -> bool {
        token.text == b"generic" && self.next_is(Kind::Punctuation(b'('))
    }

    fn function(&mut self, item: &Item<'a>) {
        while let Some(token) = self.token()
            && token.start < item.declarator_length
        {
            if std::ptr::eq(token.text, item.name) {
                (self.visit)(Event::OwnName(token.text));
            } else if token.kind == Kind::Name {
                // A parameter.
                self.declare(token.text);
            }
        }
        while let Some(token) = self.token() {
            self.statement(token);
        }
    }

    fn statement(&mut self, first: Token<'a>) {
        match first.kind {
            Kind::Punctuation(b'{') => self.blocks.push(self.hidden.len()),
            Kind::Punctuation(b'}') => self.hidden.truncate(self.blocks.pop().unwrap_or(0)),
            Kind::Punctuation(b';') => {}
            Kind::Punctuation(b'@') => self.guard(),
            Kind::Directive => self.directive(first),
            Kind::Name => self.label_or_instruction(first),
            _ => (self.visit)(Event::Unknown),
        }
    }

    fn guard(&mut self) {
        self.accept(Kind::Punctuation(b'!'));
        if let Some(predicate) = self.token() {
            (self.visit)(Event::LocalName(predicate.text));
        }
    }

    fn label_or_instruction(&mut self, name: Token<'a>) {
        // Most names here are opcodes with a modifier, which need no look ahead.
        let has_modifier = self.lexer.text.get(name.end()) == Some(&b'.');
        if !has_modifier && self.next_is(Kind::Punctuation(b':')) {
            self.declare(name.text);
            self.token();
            return;
        }
        (self.visit)(Event::Opcode(name.text));
        if name.text == b"call" {
            self.call();
        } else {
            self.operands(Usage::Address);
        }
    }

    fn operands(&mut self, usage: Usage) {
        while let Some(token) = self.statement_token() {
            // The `cta` of `ld.shared::cta` is no operand.
            if token.kind == Kind::Name && !self.lexer.text[..token.start].ends_with(b"::") {
                self.refer(token.text, usage);
            }
        }
    }

    /// `call (results), target, (arguments), prototype;`, of which only the target is required.
    fn call(&mut self) {
        let mut in_list = false;
        let mut has_target = false;
        while let Some(token) = self.statement_token() {
            match token.kind {
                Kind::Punctuation(b'(') => in_list = true,
                Kind::Punctuation(b')') => in_list = false,
                Kind::Name if in_list => drop(self.refer(token.text, Usage::Address)),
                Kind::Name if !has_target => {
                    has_target = true;
                    if !self.refer(token.text, Usage::Call) {
                        (self.visit)(Event::IndirectCall);
                    }
                }
                Kind::Name => self.prototype_or_table(token.text),
                _ => {}
            }
        }
    }

    /// For a table in place of a prototype, ptxas reads the table's initialiser.
    fn prototype_or_table(&mut self, name: &'a [u8]) {
        if self.refer(name, Usage::Address) {
            (self.visit)(Event::Unknown);
        }
    }

    fn directive(&mut self, directive: Token<'a>) {
        match directive.text {
            b".reg" | b".param" | b".local" | b".shared" | b".global" | b".const" | b".align" => {
                self.declaration(directive);
            }
            b".loc" => self.location(),
            b".branchtargets" => self.branch_targets(),
            b".pragma" | b".callprototype" => while self.statement_token().is_some() {},
            b".calltargets" => {
                (self.visit)(Event::Unknown);
                self.operands(Usage::Annotation);
            }
            b".target" => {
                (self.visit)(Event::Unknown);
                while self.token().is_some() && self.accept(Kind::Punctuation(b',')) {}
            }
            // The parser lists these as items of their own.
            b".extern" | b".visible" | b".weak" | b".func" | b".alias" => {
                (self.visit)(Event::Unknown);
                self.lexer.skip_statement();
            }
            _ => {
                (self.visit)(Event::Unknown);
                self.operands(Usage::Address);
            }
        }
    }

    fn declaration(&mut self, first: Token<'a>) {
        let mut next = Some(first);
        while let Some(token) = next {
            match (token.kind, token.text) {
                (Kind::Directive, b".shared" | b".global" | b".const") => {
                    (self.visit)(Event::Storage);
                }
                (Kind::Name, name) => self.declare(name),
                (Kind::Punctuation(b'='), _) => return self.local_initialiser(),
                _ => {}
            }
            next = self.statement_token();
        }
    }

    /// A name here makes a table to call through, or starts a further declarator.
    fn local_initialiser(&mut self) {
        while let Some(token) = self.statement_token() {
            if token.kind == Kind::Name && !self.is_generic_operator(token) {
                (self.visit)(Event::Unknown);
                self.refer(token.text, Usage::Address);
            }
        }
    }

    fn branch_targets(&mut self) {
        while let Some(token) = self.statement_token() {
            if token.kind == Kind::Name {
                (self.visit)(match self.lexer.range_count() {
                    Some(_) => Event::Range(token.text),
                    None => Event::LocalName(token.text),
                });
            }
        }
    }

    /// `.loc 1 2 3, function_name label + 4, inlined_at 1 2 3`, which has no semicolon.
    fn location(&mut self) {
        loop {
            while self.accept(Kind::Number) || self.accept(Kind::Punctuation(b'+')) {}
            if !self.accept(Kind::Punctuation(b',')) {
                return;
            }
            if self.token().is_some_and(|key| key.text == b"function_name") {
                self.token();
            }
        }
    }
}
